import os
from pathlib import Path

import pytest

# Test workers already fill the cores. This must be set before NumPy loads.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data named by DRO_JOIN_DATA; tests that need it skip without it."""
    folder = os.environ.get("DRO_JOIN_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set DRO_JOIN_DATA to a folder with the UCI files")
    return Path(folder)
