import pytest
import torch


@pytest.fixture(scope="module")
def one_thread():
    """Run torch on one thread, as the oracle does on a CPU.

    Torch's threads wait for each other after every operation. When parallel test workers share the cores, that
    waiting makes a test of many small operations several times slower.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
