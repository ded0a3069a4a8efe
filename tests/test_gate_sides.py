"""The two sides of a gate, with real repositories and small scripts that do not import torch."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from loaderbench.common.errors import UserError
from loaderbench.contenders import checkout
from loaderbench.gate import landlock, provenance
from loaderbench.gate.caches import CacheSearch
from loaderbench.gate.mirror import Mirror
from loaderbench.gate.side import Side
from loaderbench.stored.schema import Trial

pytestmark = pytest.mark.skipif(not landlock.version(), reason="needs Linux's Landlock")

WRITE_IN_C = """
import ctypes
def write_in_c(path):
    libc = ctypes.CDLL(None)
    handle = libc.open(os.fsencode(path), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    if handle < 0:
        raise OSError(f"{path}: Permission denied")
    os.write(handle, b"made")
"""


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *arguments]
    return subprocess.check_output(command, text=True).strip()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def commit(files):
    write(files)
    git("add", ".")
    git("commit", "--quiet", "--message=Add")


def users_files():
    paths = [path for name in (".", "../home", "../data") for path in Path(name).rglob("*")]
    return {
        path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns) for path in paths
    }


@pytest.fixture(autouse=True)
def repository(empty_folder, tmp_path, monkeypatch):
    for name, variable in (("home", "HOME"), ("temporary", "TMPDIR")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    git("init", "--quiet")
    commit({".gitignore": "ignored/\n*.so\n", "theirs.py": "SHIFT = 0"})


def sides():
    scratch = Path("../scratch").resolve()
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    difference = checkout.difference_from(Path.cwd(), git("rev-parse", "HEAD"), scratch / "then")
    old = Mirror(Side(os.getcwd(), str(scratch / "old")), difference, is_earlier=True)
    new = Mirror(Side(os.getcwd(), str(scratch / "new")), difference, is_earlier=False)
    for mirror in (old, new):
        mirror.build(without=set())
    return old, new


def run(side, code):
    """Return the trial of a script. Its reason is the last line that the script printed."""
    enter = [sys.executable, "-m", "loaderbench.gate.enter", side.file, side.folder]
    script = f"import os\nfrom pathlib import Path\n{WRITE_IN_C}\n{code}"
    done = subprocess.run(
        [*enter, sys.executable, "-c", script],
        cwd=side.mirrored(side.root),
        capture_output=True,
        text=True,
    )
    last_line = "".join((done.stdout + done.stderr).splitlines()[-1:])
    return Trial("", 0, "failed" if done.returncode else "ok", last_line)


def refusal(code, trusted=()):
    old, _ = sides()
    trial, uses = run(old.side, code), provenance.take_uses(old.side)
    judge = provenance.Provenance(Path.cwd(), "main", old.difference, list(trusted), [])
    objections = judge.objections(old.side, uses, is_earlier=True)
    return next(objections, "") or provenance.denial(trial.reason, uses)


def test_each_side_writes_its_own_files_and_the_users_stay_as_they_were():
    write(dict.fromkeys(["ignored/a", "../data/deep/a", "../home/.cache/app/a"], "user"))
    before = users_files()
    old, new = sides()
    folders = 'map(Path, ["ignored", "../data/deep", Path.home() / ".cache/app"])'
    change = f"""
for folder in {folders}:
    with open(folder / "a", "a") as file:
        file.write("+")
    write_in_c(folder / "b")
"""
    read = f"print([sorted(f.read_text() for f in one.iterdir()) for one in {folders}])"
    assert run(old.side, change + read).reason == str([["made", "user+"]] * 3)
    assert run(new.side, read).reason == str([["user"]] * 3)
    assert users_files() == before


def test_a_write_that_would_reach_the_users_files_is_refused():
    write({"ignored/a": "user"})
    before = users_files()
    absolute = os.path.abspath("ignored/b")
    assert f"It writes to {absolute}," in refusal(f"open({absolute!r}, 'w')")
    for path in (absolute, "ignored/a"):
        assert "this code was stopped" in refusal(f"write_in_c({path!r})")
    assert users_files() == before


def test_data_looks_the_same_to_both_sides_and_is_not_copied():
    commit({"data/0.txt": "", "data/.gitignore": "deep\n"})
    write({"data/deep/1.txt": "", "../data/deep/2.txt": ""})
    os.truncate("data/deep/1.txt", 100 * 2**30)
    code = """
Path("../data/index").touch()
print(sorted(p.name for folder in ("data", "../data") for p in Path(folder).rglob("*.txt")))
"""
    for mirror in sides():
        assert run(mirror.side, code).reason == "['0.txt', '1.txt', '2.txt']"
        assert os.path.islink(mirror.side.mirrored(os.path.abspath("data/deep/1.txt")))
    os.unlink("data/deep/1.txt")


def test_the_revision_does_not_get_a_package_that_is_yet_to_be_added(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    os.unlink("theirs.py")
    write({"theirs/__init__.py": "SHIFT = 1"})
    code = "os.chdir('/')\nimport theirs\nprint(theirs.SHIFT)"
    assert [run(mirror.side, code).reason for mirror in sides()] == ["0", "1"]


def test_a_copy_of_the_project_is_refused_wherever_it_is_imported(monkeypatch):
    commit({"src/pack/__init__.py": "", "src/pack/rows.py": "SHIFT = 0"})
    write({"../site/pack/__init__.py": "", "../site/pack/rows.py": "SHIFT = 'stale'"})
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("../site"), prepend=os.pathsep)
    in_a_worker = "if os.fork():\n    os.wait()\nelse:\n    import pack.rows"
    assert refusal(in_a_worker) == ""
    write({"src/pack/rows.py": "SHIFT = 1"})
    assert "rows.py is installed as a copy" in refusal(in_a_worker)
    assert refusal(in_a_worker, trusted=[os.path.abspath("../site")]) == ""


def test_an_ignored_compiled_module_is_refused_if_its_source_may_have_changed():
    import psutil._psutil_linux as compiled

    commit({"fast.c": "0"})
    shutil.copy(compiled.__file__, "_psutil_linux.so")
    code = "import _psutil_linux, theirs"
    write({"theirs.py": "SHIFT = 1"})
    assert refusal(code) == ""
    write({"fast.c": "1"})
    assert "_psutil_linux.so, which git does not track, while fast.c has" in refusal(code)


def test_a_changed_file_that_is_reached_by_its_absolute_path_is_refused():
    commit({"config.txt": "0", "same.txt": "0", "rows/a.txt": "", "rows/b.txt": ""})
    write({"config.txt": "1"})
    os.unlink("rows/b.txt")
    root = os.getcwd()
    assert refusal(f"open('{root}/same.txt'), open('config.txt'), os.listdir('rows')") == ""
    assert "config.txt has changed" in refusal(f"open('{root}/config.txt')")
    assert "b.txt has changed" in refusal(f"os.listdir('{root}/rows')")
    in_c = f"print(ctypes.CDLL(None).open(b'{root}/config.txt', 0) < 0)"
    assert [run(mirror.side, in_c).reason for mirror in sides()] == ["True", "False"]


def caches_of(code):
    _, new = sides()
    assert run(new.side, code).status == "ok"
    search = CacheSearch([])
    search.search("rows", new, provenance.take_uses(new.side), lambda side: run(side, code))
    return {os.path.relpath(path) for path in search.found}


def test_caches_that_exist_are_told_from_the_data_beside_them():
    caches = ["ignored/all.txt", "../data/all.bin", "../home/.cache/app/all"]
    write(dict.fromkeys([*caches, *(f"ignored/{n}.txt" for n in range(20))], "stale"))
    write({"ignored/shards/0": "stale"})
    before = users_files()
    code = """
rows = [open(f"ignored/{n}.txt").read() for n in range(20)]
if not os.path.exists("ignored/all.txt"):
    write_in_c("ignored/all.txt")
for path in map(Path, ["../data/all.bin", Path.home() / ".cache/app/all"]):
    try:
        path.read_text()
    except FileNotFoundError:
        path.write_text("made")
if not os.path.isdir("ignored/shards"):
    os.mkdir("ignored/shards")
    write_in_c("ignored/shards/0")
"""
    assert caches_of(code) == {*caches, "ignored/shards"}
    assert users_files() == before


def test_a_cache_that_exists_at_an_absolute_path_is_refused_and_data_there_is_not():
    write({"../data/all.bin": "stale"})
    path = os.path.abspath("../data/all.bin")
    assert caches_of(f"open({path!r})") == set()
    with pytest.raises(UserError, match=r"all\.bin is a cache"):
        caches_of(f"os.path.exists({path!r}) or write_in_c({path!r})")


def test_content_of_git_lfs_is_taken_from_the_clone_and_never_fetched():
    names = {text: hashlib.sha256(text.encode()).hexdigest() for text in ("here", "away")}
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4\n"
    commit({f"{text}.bin": pointer.format(name) for text, name in names.items()})
    commit({".gitattributes": "*.bin filter=lfs"})
    git("config", "filter.lfs.smudge", f"touch {os.path.abspath('../fetched')}")
    name = names["here"]
    write({f".git/lfs/objects/{name[:2]}/{name[2:4]}/{name}": "here"})
    write({"here.bin": "new", "away.bin": "new"})
    assert run(sides()[0].side, "print(open('here.bin').read())").reason == "here"
    assert "git lfs fetch" in refusal("open('away.bin')")
    assert not os.path.exists("../fetched")


def test_a_submodule_is_shown_at_the_commit_that_the_revision_pins(tmp_path):
    git("clone", "--quiet", ".", str(tmp_path / "other"))
    git("submodule", "--quiet", "add", str(tmp_path / "other"), "part")
    commit({})
    write({"part/theirs.py": "SHIFT = 1"})
    code = "from part.theirs import SHIFT\nprint(SHIFT)"
    assert [run(mirror.side, code).reason for mirror in sides()] == ["0", "1"]
