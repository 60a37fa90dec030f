import os
from pathlib import Path

import pytest


@pytest.fixture
def data_folder():
    """The folder of measured data, which is not ours to distribute."""
    if "SPARSE_RECOVER_DATA" not in os.environ:
        pytest.skip("SPARSE_RECOVER_DATA does not name a folder of measured data")
    return Path(os.environ["SPARSE_RECOVER_DATA"])
