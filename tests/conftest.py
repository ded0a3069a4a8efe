import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with a cache of its own."""
    for name in [name for name in os.environ if name.startswith("LOADERBENCH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def faulty(monkeypatch):
    """Adds the strategies of tests/faulty."""
    monkeypatch.setenv("LOADERBENCH_STRATEGIES", "faulty")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
