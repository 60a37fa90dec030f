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


def test_a_second_process_loads_its_kernels_and_can_still_compile_others(tmp_path):
    job = """
import sys, numpy as np, sparse_recover as sr
print((sr.Gradient(3) @ [1, 4, 9]).sum(), "numba.np.polynomial" in sys.modules)
print((sr.Gradient(3).H @ np.ones((1, 3), sys.argv[1])).tolist())
"""
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "text": True}
    runs = [subprocess.check_output([sys.executable, "-c", job, t], **options) for t in "df"]
    # Only the compiler imports that module.
    assert runs == [f"8.0 {compiled}\n[-1.0, 0.0, 1.0]\n" for compiled in (True, False)]
