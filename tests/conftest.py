import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets; tests that need it skip without it."""
    folder = os.environ.get("FOVEAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set FOVEAL_DATA to a folder of the public data sets")
    return Path(folder).resolve()


@pytest.fixture
def rng():
    return np.random.default_rng(0)
