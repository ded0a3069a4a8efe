"""The product in the Pythons that users have. `.ci/environments` builds them with micromamba."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import users_files
from support import ROOT, TINY, cli, sets

from loaderbench import __version__
from loaderbench.system.limits import default_workers

SHARED_LIST = """
import os
from loaderbench.kit import SharedList
assert not hasattr(os, "memfd_create"), "this test needs a Python that lacks it"
shared = SharedList(["café"])
print(shared[0], os.readlink(f"/proc/self/fd/{shared._descriptor}"))
"""
FACTORY = """
import torch
def make():
    return torch.utils.data.TensorDataset(torch.ones(512, 8))

def zeros():
    return torch.utils.data.TensorDataset(torch.zeros(512, 8))
"""


def run(*command, code=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def layered_on(name, tmp_path):
    """A new environment that sees the packages of a conda one, and a clone to install from."""
    python = ROOT / ".conda" / name / "bin/python"
    if not python.exists():
        assert not os.environ.get("CI"), "CI builds the conda environments"
        pytest.skip("needs the environments that `make test` builds with micromamba or conda")
    run(python, "-m", "venv", "--system-site-packages", "--without-pip", tmp_path / "venv")
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "venv/bin", tmp_path / "clone"


def packages(programs):
    listed = subprocess.check_output([programs / "python", "-m", "pip", "list", "--format=json"])
    return {one["name"].lower().replace("_", "-"): one["version"] for one in json.loads(listed)}


def test_lite_changes_no_package_beside_an_old_torch_and_works_there(tmp_path):
    programs, clone = layered_on("training", tmp_path)
    python, command = programs / "python", programs / "loaderbench"
    before = packages(programs)
    assert (before["torch"][:4], before["numpy"][:2], before["typer"][:4]) == ("2.0.", "1.", "0.7.")
    run(python, "-m", "pip", "install", f"git+{clone.as_uri()}#subdirectory=lite")
    after = packages(programs)
    assert before.items() <= after.items()
    assert set(after) - set(before) == {
        *("chardet", "cloudpickle", "loaderbench-lite", "psutil", "py-spy", "xxhash")
    }

    assert run(command, "--version") == f"loaderbench-lite {__version__}\n"
    assert "doctor" in run(command, "--help")
    for other in (["run"], ["recipe", "images", "pillow"]):
        assert "Install the whole of loaderbench" in run(command, *other, code=2)
    assert "Peak" in run(command, "watch", "--", python, "-c", "import torch")
    assert run(python, "-c", SHARED_LIST).startswith("café /memfd:")

    patient = ROOT / "tests/patients/repeated_random.py"
    assert "problem: repeated-random" in run(command, "doctor", "--", python, patient, code=1)
    assert "<svg" in Path("loaderbench-doctor.html").read_text(encoding="utf-8")
    Path("mine.py").write_text(FACTORY)
    assert "DataLoader(dataset, batch_size=32" in run(
        command, "tune", "mine.py:make", "--seconds=12", "--html=tune.html"
    )
    assert "comes exactly once" in Path("tune.html").read_text(encoding="utf-8")

    options = "--set=seconds=0.1", "--html=run.html"
    compared = run(command, "run", "mine.py:make", "mine.py:zeros", *options)
    assert "default_collate" in Path("run.html").read_text(encoding="utf-8")
    assert 'zeros workers=2: wrong: "0" has values' in compared.replace(
        f"={default_workers()}", "=2"
    )

    Path("photos.py").write_text(cli("recipe", "images", "threaded").stdout, "utf-8")
    photos, _ = users_files.images(tmp_path / "images")
    assert "Read 11 samples" in run(python, "photos.py", photos)

    Path("tables.py").write_text(cli("recipe", "text", "fromstring").stdout, "utf-8")
    tables, _ = users_files.tables(tmp_path / "tables")
    assert "pip install pandas" in run(python, "tables.py", tables, code=1)
    run(python, "-m", "pip", "install", "--no-compile", "pandas==1.5.3")
    assert "Read 11 samples" in run(python, "tables.py", tables)


def test_lite_builds_as_a_wheel_of_the_same_source(tmp_path):
    import zipfile

    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    run(sys.executable, "-m", "build", "--outdir", "dist", tmp_path / "clone/lite")
    [wheel] = Path("dist").glob(f"loaderbench_lite-{__version__}-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        name = "loaderbench/kit/threads.py"
        assert archive.read(name) == (tmp_path / "clone/src" / name).read_bytes()
        assert not [name for name in archive.namelist() if "/suite/" in name]


def test_the_suite_runs_in_condas_python_on_its_declared_floors(tmp_path, monkeypatch):
    programs, clone = layered_on("floors", tmp_path)
    python, command = programs / "python", programs / "loaderbench"
    run(python, "-m", "pip", "install", f"git+{clone.as_uri()}")
    declared = (
        (ROOT / "pyproject.toml").read_text().partition("dependencies = [")[2].partition("]")[0]
    )
    floors, installed = dict(re.findall(r'"([\w-]+)>=([\d.]+)', declared)), packages(programs)
    assert len(floors) == declared.count('",')
    assert {name: re.sub(r"(\.0)+$", "", installed[name]) for name in floors} == {
        name: re.sub(r"(\.0)+$", "", version) for name, version in floors.items()
    }

    long = tmp_path / ("as-a-scheduler-names-it-" * 6)
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    options = sets(strategy="shared,arrow,pandas-iloc", workers=1)
    run(command, "run", "metadata", *TINY, *options, "--json", "metadata.json")
    assert list(long.iterdir()) == []
    [stored] = Path("results").glob("*/*quick*.json")
    assert stored.name[:8] == run("git", "-C", clone, "rev-parse", "HEAD")[:8]
    photos, _ = users_files.images(tmp_path / "photos")
    options = sets(strategy="pillow,threaded,opencv", workers=0, seconds=0)
    run(command, "run", "--data", photos, *options, "--json", "images.json")
    rows = [
        r for n in ("metadata", "images") for r in json.loads(Path(f"{n}.json").read_text())["rows"]
    ]
    assert [(row["status"], row["reason"]) for row in rows] == [("ok", "")] * 6
    assert "Peak" in run(command, "watch", "--", python, "-c", "import torch")
    assert run(python, "-c", SHARED_LIST).startswith("café /memfd:")
    assert "def make_loader" in run(command, "advise", "images")
    assert "--set" in run(command, "run", "--help")
    assert "Built" in run(command, "site", "--no-download")
