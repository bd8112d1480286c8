import pytest

from tests.tabs import chromium


@pytest.fixture(scope="package")
def browser():
    """One serves this whole folder, since starting it takes a second. Each tab has a context of its own."""
    with chromium() as launched:
        yield launched
