import subprocess
import sys

SCRIPT = """
from foveal.cli.startup import hasten_imports
hasten_imports()
import sys, scipy.stats
assert "scipy.stats._stats_py" not in sys.modules
from scipy.stats import norm
import scipy.stats.qmc, sklearn.model_selection
assert norm.cdf(0) == scipy.stats.norm.cdf(0) == 0.5
"""


def test_a_deferred_package_loads_when_it_is_used():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
