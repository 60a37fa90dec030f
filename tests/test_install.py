import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import sparse_recover as sr

JOB = """
import os, sparse_recover as sr
assert sr.__file__.startswith(os.getcwd())
print((sr.Gradient(3) @ [1, 4, 9]).tolist())
"""


def test_an_install_with_nowhere_to_write_works(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(sr.__file__).parent, tmp_path / "sparse_recover", ignore=ignore)
    # A file in a folder's place stops even the superuser, whom permissions do not.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    blocked = str(package / "__pycache__" / "below")
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked)
    run = subprocess.run(
        [sys.executable, "-c", JOB], cwd=tmp_path, env=os.environ | places, capture_output=True
    )
    assert run.stdout.strip() == b"[[3.0, 5.0, 0.0]]", run.stderr.decode()


def test_importing_leaves_the_garbage_collector_as_it_was():
    assert gc.isenabled()
    job = "import gc; gc.disable(); import sparse_recover; assert not gc.isenabled()"
    subprocess.run([sys.executable, "-c", job], check=True)
