import pytest


def pytest_itemcollected(item):
    """A benchmark may outlast the usual time limit. This is called only for tests here."""
    item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture
def init_script():
    """A benchmark times the page as people get it."""
    return ";"
