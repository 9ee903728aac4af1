import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    """Tests chosen by file run in this process, which starts sooner and can be debugged."""
    return 0 if any(".py" in argument for argument in config.args) else None
