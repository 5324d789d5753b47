import subprocess
import sys

import pytest
from scipy.special import betaincinv

from oracle.core.estimate import weighted_share

WEIGHTS, EFFECTIVE = [1, 1, 3], 25 / 11


def test_an_interval_at_a_fractional_size_reaches_0_for_no_hits_and_1_for_all():
    end = 0.025 ** (1 / EFFECTIVE)
    assert weighted_share([0, 0, 0], WEIGHTS).ci == (0, pytest.approx(1 - end))
    assert weighted_share([1, 1, 1], WEIGHTS).ci == (pytest.approx(end), 1)


def test_fractional_counts_are_not_rounded():
    hits, misses = 0.2 * EFFECTIVE, 0.8 * EFFECTIVE
    expected = betaincinv(hits, misses + 1, 0.025), betaincinv(hits + 1, misses, 0.975)
    assert weighted_share([1, 0, 0], WEIGHTS).ci == pytest.approx(expected)


def test_help_does_not_load_statsmodels():
    script = "import sys; from evalsite.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert ("oracle.core.estimate" in loaded, "statsmodels" in loaded) == (True, False)
