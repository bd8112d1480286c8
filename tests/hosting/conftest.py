import pytest

from medreview.store.durable.folder import DurableFolder


@pytest.fixture
def vault(home, tmp_path, monkeypatch):
    monkeypatch.setenv("MEDREVIEW_DURABLE_DIR", str(tmp_path / "durable"))
    return DurableFolder(tmp_path / "durable")
