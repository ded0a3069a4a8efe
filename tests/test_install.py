"""The installed product, away from the checkout. It borrows the libraries of this environment."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

from support import ROOT, TINY, sets

from loaderbench.stored.journal import read_journals


def test_a_wheel_runs_from_an_empty_folder(tmp_path):
    def run(*command):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    venv, clone = tmp_path / "venv", tmp_path / "clone"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    [packages] = venv.glob("lib/*/site-packages")
    run("git", "clone", ROOT, clone)
    run(sys.executable, "-m", "build", "--outdir", tmp_path, clone)
    [target] = tmp_path.glob("*.whl")
    run(
        sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", target
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(venv / "bin/python", "-c", "import loaderbench.strategies as s; print(s.__file__)")
    assert where.startswith(str(packages))

    options = sets(strategy="shared", workers=1, start_method="spawn")
    run(venv / "bin/loaderbench", "run", "metadata", *TINY, *options, "--json", "out.json")
    [row] = json.loads(Path("out.json").read_text())["rows"]
    assert (row["status"], row["params"]["start_method"]) == ("ok", "spawn")
    [journal], _ = read_journals(Path("results"))
    commit = run("git", "-C", clone, "rev-parse", "HEAD")
    assert (journal.header.commit, journal.header.dirty) == (commit, False)

    run(venv / "bin/loaderbench", "site", "--no-download")
    assert 'href="doc-ram-and-workers.html"' in Path("site/comparison-metadata.html").read_text()
    assert Path("site/doc-ram-and-workers.html").exists()
