import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test gets an empty directory and an empty plan cache."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
