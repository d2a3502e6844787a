import pytest


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("swar._scoring.scorer.ROWS_PER_BLOCK", 200)
