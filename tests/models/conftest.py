import pytest


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tiny models only lose by threads, most of all beside another test process."""
    import torch

    torch.set_num_threads(1)
