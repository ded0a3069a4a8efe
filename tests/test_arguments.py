"""Mistaken command lines end in a message. The arguments come from the commands' definitions."""

import http.server
import json
import random
import shutil
import sys
import traceback
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from support import ROOT, make_up_trials, pass_every_check

from loaderbench import cli
from loaderbench.cli import parser, progress, watch
from loaderbench.common.errors import UserError
from loaderbench.common.files import write_text
from loaderbench.common.units import parse_bytes
from loaderbench.contract.overrides import SET_KEYS
from loaderbench.doctor import observe, page
from loaderbench.doctor.evidence import Evidence
from loaderbench.report import views
from loaderbench.site import build
from loaderbench.stored.schema import Trial
from loaderbench.suite import user_data
from loaderbench.system.memory.meter import Meter

NUMBERS = ["", "0", "-1", "0.5", "1e308", "1e-320", "nan", "inf", "-inf", "9" * 30, "9" * 400]
WORDS = [" ", "1,", "=", "[/b]", "%s{0}", "\udcff", "a\nb", "x" * 300, "9" * 400 + "G"]
PATHS = ["folder", "gone/x", "file", "file/x", "locked", "locked/x", "loop", "loop/x", "dangling"]
PATHS += ["binary.py", "binary.py:make", "folder.py:make", "list.json", "x" * 300 + ".py:make"]
VALUES = NUMBERS + WORDS + PATHS
POSITIONALS = {
    "run": ["metadata"],
    "advise": ["metadata"],
    "recipe": ["metadata", "list"],
    "compare": ["results", "results"],
    "validate": ["results"],
    "tune": ["data.py:make"],
    "doctor": ["program"],
    "watch": ["program"],
}
"""Sound ones, so that a bad option is reached. A command that is not here gets a folder."""


def definition(name):
    """A command's flags, its options that take a value, and sound positional arguments."""
    actions = parser.parsers()[1][name]._actions
    found = [(a.option_strings[-1], a.nargs == 0) for a in actions if a.option_strings]
    count = len(actions) - len(found)
    flags = [option for option, is_flag in found if is_flag and option != "--help"]
    options = [option for option, is_flag in found if not is_flag]
    return flags, options, POSITIONALS.get(name, ["folder"] * count)


def mistakes(name):
    """Every value in every place, and then some mixtures."""
    flags, options, sound = definition(name)
    chance = random.Random(name)
    words = [f"{option}={value}" for option in options for value in VALUES]
    if "--set" in options:
        words += [f"--set={key}={value}" for key in SET_KEYS for value in NUMBERS[1:]]
    for word in words + flags:
        yield [word, *sound]
    for place in range(len(sound)):
        for value in VALUES:
            yield [*sound[:place], value, *sound[place + 1 :]]
    for _ in range(20 if words else 0):
        yield [*chance.sample(words, 2), *chance.sample(flags, len(flags) // 2), *sound]
    if "--data" in options:
        for word in chance.sample(words, 60):
            yield ["--data=tables", word]


@pytest.fixture
def no_work(monkeypatch):
    """Arguments are read and checked as usual, but nothing is measured, fetched or served."""

    def trial_of(case, task):
        found = {"settings": {"workers": 0}, "length": None, "loader": 1}
        return Trial(case.label, 0, "ok", "", [(100, 1)], peak_bytes=2**30, found=found)

    def first_look(plans, *_, **__):
        json.dumps([plan.header().repeats for plan in plans], allow_nan=False)
        progress.check_room(plans)
        return 0

    monkeypatch.setattr(views, "shipped_results", lambda: Path("results"))
    monkeypatch.setattr(progress, "execute", first_look)
    monkeypatch.setattr(user_data, "screened", lambda _, prepared: prepared)
    make_up_trials(monkeypatch, trial_of)
    pass_every_check(monkeypatch)
    monkeypatch.setattr(observe, "observe", lambda c, _: (Evidence(c, 0, 1, 1, 1), "It ended."))
    monkeypatch.setattr(page, "write", lambda path, *_: write_text(path, "the page"))
    monkeypatch.setattr(watch, "watch", lambda *_: (0, Meter(0)))
    monkeypatch.setattr(build, "build", lambda _, out, **__: [str(out.resolve())])
    monkeypatch.setattr(http.server, "ThreadingHTTPServer", MagicMock())


def lay_out_files():
    shutil.copytree(ROOT / "tests/released/results", "results")
    for name in ("folder", "folder.py", "locked", "tables"):
        Path(name).mkdir()
    Path("locked").chmod(0o555)
    Path("file").write_text("some text")
    Path("list.json").write_text("[1]")
    Path("data.py").write_text("def make(): ...")
    Path("binary.py").write_bytes(b"\0\xff")
    Path("loop").symlink_to("loop")
    Path("dangling").symlink_to("nowhere/at/all")
    for number in range(2):
        Path(f"tables/{number}.csv").write_text("1,2\n3,4\n")


@pytest.mark.parametrize("name", parser.COMMANDS)
def test_no_mistake_ends_in_a_traceback(name, no_work, monkeypatch, capfd):
    lay_out_files()
    faults = {}
    for words in mistakes(name):
        monkeypatch.setattr(sys, "argv", ["loaderbench", name, *words])
        try:
            cli.main()
        except SystemExit as end:
            if end.code == 2 and not capfd.readouterr().err.strip():
                faults["no message"] = words
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            shown = [word[:40] for word in words]
            faults[f"{place.filename}:{place.lineno}: {error!r:.80}"] = shown
    assert not faults, "\n".join(f"{words}: {fault}" for fault, words in faults.items())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--against=main"], "--against goes with your own functions"),
        (["images", "--tolerance", "x=1"], "--tolerance goes with your own functions"),
        (["a b.py:make", "--data", "photos"], "--data goes with the suite's comparisons"),
        (["--skip-rows=0", "bench.py"], "--skip-rows goes with the suite's comparisons"),
        (["images", "--data", "odd.py", "--json=out.py"], "odd.py: no such file or folder"),
    ],
)
def test_the_targets_decide_which_kind_of_run_it_is(words, message):
    with pytest.raises(UserError, match=message):
        cli.execute(["run", *words])


@pytest.mark.parametrize("text", ["32", "1.5", "16000", " 512 ", "131072000"])
def test_a_size_without_its_unit_is_asked_about(text):
    with pytest.raises(UserError, match=f"no unit: write it like {text.strip()}G"):
        parse_bytes(text)


def test_sizes_as_people_write_them():
    spellings = ["32G", "32 gb", "32GiB", "32768M", "34359738368", "34359738368B"]
    assert set(map(parse_bytes, spellings)) == {2**35}
