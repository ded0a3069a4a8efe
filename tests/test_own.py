"""`loaderbench run FILE.py`, as a user runs it."""

import io
import json
import os
from pathlib import Path

import pytest
from PIL import Image
from support import cli, sets

import loaderbench
from loaderbench.contract import Settings
from loaderbench.report import summary
from loaderbench.report.answer import answer
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor import session
from loaderbench.trial.counting import CountingReader
from loaderbench.trial.messages import FunctionTask, Source

BENCH = """
import os, random, time
import torch
from torch.utils.data import DataLoader

def read(index, side=8):
    time.sleep(0.004)
    return torch.full((side,), float(index))

class Noisy:
    def __init__(self, read=read, scale=1):
        self.read, self.scale = read, scale
    def __len__(self):
        return 48
    def __getitem__(self, index):
        return {"x": (self.read(index) + random.random()) * self.scale, "name": f"[b]{index}"}

def bench_plain(workers):
    return DataLoader(Noisy(), 8, shuffle=True, num_workers=workers)

def bench_cached(num_workers):
    time.sleep(1)
    cached = Noisy([read(n) for n in range(48)].__getitem__)
    return DataLoader(cached, 8, shuffle=True, num_workers=num_workers)

def bench_negated():
    return Noisy(scale=-1)

def bench_shifted():
    for batch in DataLoader(Noisy(), 8, shuffle=True):
        yield batch | {"x": batch["x"] + 0.01}

def canonical(batch):
    return batch | {"x": batch["x"].abs()} if isinstance(batch, dict) else batch

def spawned():
    options = {"multiprocessing_context": "spawn", "persistent_workers": True}
    return DataLoader(Noisy(), 8, shuffle=True, num_workers=1, **options)

def sized(side=8, note="a"):
    return DataLoader([read(index, side) for index in range(4)], 2)

def endless():
    while True:
        yield torch.arange(6.0).view(3, 2)

def raises():
    return DataLoader(Noisy(lambda index: {}[index]), 8, num_workers=1)

def stuck(index):
    time.sleep(600)

def hangs():
    return DataLoader(Noisy(stuck), 8, num_workers=1)

def empty():
    return []

def needs(folder):
    return []
"""
BRIEF = sets(seconds=0.2)


@pytest.fixture(autouse=True)
def bench(empty_folder):
    Path("my bench.py").write_text(BENCH)


def run(*arguments):
    shown = cli("run", *arguments, "--json", "out.json").stdout
    outcome = json.loads(Path("out.json").read_text())
    return shown, {row["label"]: row for row in outcome["rows"]}


def line_of(code):
    return f"my bench.py:{BENCH[: BENCH.index(code)].count(chr(10)) + 1}: {code}"


def test_functions_are_checked_ranked_stored_and_shown(page):
    shown, rows = run("my bench.py", *BRIEF, "--set", "workers=0", "--html=../page.html")
    assert {label: (row["status"], row["checked"]) for label, row in rows.items()} == {
        "plain workers=0": ("ok", "values"),
        "cached workers=0": ("ok", "values"),
        "negated workers=0": ("ok", "values"),
        "shifted": ("wrong", None),
    }
    plain, cached = rows["plain workers=0"], rows["cached workers=0"]
    assert (plain["baseline"], plain["strategy"], cached["rank"]) == (True, "plain", 1)
    assert plain["samples_per_s"] < 1 / 0.004 and plain["peak_bytes"] > 2**26
    assert cached["prepare_s"] > 1 and cached["break_even_epochs"] > 0
    assert "which it makes up for in" in shown
    assert '"x" differs from plain\'s in 48 of 48' in rows["shifted"]["reason"]
    assert "(name '[b]" in shown
    assert sorted(os.listdir()) == ["my bench.py", "out.json", "results"]

    assert len(loaderbench.read_results("results")) == 4
    assert "still wrong" in cli("compare", "results", "results", code=1).stdout
    assert cli("site").stderr == ""
    page.goto(Path("../page.html").absolute().as_uri())
    assert "Use “cached” with num_workers=0" in page.locator(".answer").inner_text()
    assert '"x" differs' in page.locator("p.reason").inner_text()
    assert "Of 48 samples, each comes exactly once" in page.locator(".account").first.inner_text()
    plain_steps, cached_steps = page.locator(".steps[open]").all()
    assert "self.read(index)" in plain_steps.inner_text() and "cached" in cached_steps.inner_text()
    assert int(plain_steps.locator("tbody td").first.inner_text().replace(",", "")) >= 4000
    alone = page.locator("main").inner_text()
    page.goto(Path("site/index.html").absolute().as_uri())
    assert page.locator("main").inner_text().startswith(alone)


TIMED = """
import os, time
import torch
from torch.utils.data import DataLoader, TensorDataset

X = torch.rand(32, 3, 8, 8, generator=torch.Generator().manual_seed(0))

def of(images):
    return DataLoader(TensorDataset(images), 8, shuffle=True)

def bench_plain():
    return of(X)

def bench_costly():
    if not os.path.exists("whole.pt"):
        time.sleep(3)
        torch.save(X.double(), "whole.pt")
    return of(torch.load("whole.pt"))

def bench_spoilt():
    if os.path.exists("spoilt.pt"):
        return of(torch.load("spoilt.pt"))
    torch.save(X.flip(1), "spoilt.pt")
    return of(X)

def canonical(batch):
    began = time.thread_time()
    while batch[0].dtype == torch.float64 and time.thread_time() < began + 0.05:
        pass
    return [batch[0].float()]
"""


def test_what_is_timed_is_what_was_checked(page):
    Path("timed.py").write_text(TIMED)
    _, rows = run("timed.py", *BRIEF, "--set", "step_ms=5")
    costly, plain, spoilt = sorted(rows.values(), key=lambda row: row["strategy"])
    assert (costly["checked"], spoilt["status"]) == ("values", "wrong")
    assert costly["prepare_s"] > 2
    assert "leaves out `canonical`" in costly["remark"] and not plain["remark"]
    assert max(plain["samples_per_s"], costly["samples_per_s"]) <= 8 / 0.005

    [picture] = Path("results").rglob("*.png")
    assert picture.with_name(".gitignore").read_text() == "*\n"
    cli("site")
    page.goto(Path("site/comparison-timed.py.html").absolute().as_uri())
    assert page.locator(".samples img").evaluate("image => image.naturalHeight") == 388


def test_a_step_has_the_size_that_the_first_trial_gave_it(monkeypatch):
    Path("timed.py").write_text(TIMED)
    task = FunctionTask(Source(os.path.abspath("timed.py"), os.getcwd()), "bench_plain")
    settings = Settings(step_ms=0.001)
    monkeypatch.setattr(session, "_step_products", {("cpu", 0.001, settings.torch_threads, 1): 500})
    trial = session.run_trial(Case("a", settings, "a"), task, 0, session.Bounds(0, 60))
    assert trial.step_s / (trial.samples / 8) > 0.001  # 500 products are 7 billion operations


def test_a_lazy_image_is_decoded_on_the_clock():
    file = io.BytesIO()
    Image.new("RGB", (16, 16)).save(file, "JPEG")
    images = [Image.open(io.BytesIO(file.getvalue())) for _ in range(4)]
    assert all(image.tile for image in images)
    CountingReader(Settings(), 4, None).take((images, [0, 1, 2, 3]), thorough=False)
    assert not any(image.tile for image in images)


def test_a_row_that_is_not_shown_right_has_no_rank_and_is_not_the_answer():
    def row(name, speed, checked):
        trial = Trial(name, 0, "ok", "", [(speed, 1)], peak_bytes=2**30, found={"length": 1})
        trial.checked = checked
        return summary.Row(Case(name, Settings(), name, table="cpu"), [trial])

    rows = [row("usual", 10, "values"), row("drawn", 100, "distribution")]
    table = summary.table_of([*rows, row("unknown", 1000, "structure")], {"strategy": "usual"})
    assert {one.name: one.rank for one in table.rows} == {"unknown": None, "drawn": 1, "usual": 2}
    assert answer(table).startswith("Use “drawn”") and "“unknown” has no rank" in answer(table)
    assert answer(summary.table_of([row("a", 1, "structure")], {})).startswith("No answer")


def test_bad_functions_are_named_with_their_lines_and_the_others_are_measured():
    Path("broken.py").write_text("import torch\nimport absent\n")
    names = ["raises", "bench_plain", "spawned", "hangs", "empty", "needs"]
    targets = [f"my bench.py:{name}" for name in names]
    shown, rows = run(*targets, "broken.py:make", *BRIEF, "--set", "timeout=12")
    reasons = {row["strategy"]: (row["status"], row["reason"]) for row in rows.values()}
    assert reasons.pop("plain") == reasons.pop("spawned") == ("ok", "")
    assert rows["spawned"]["checked"] == "values"
    assert "raises does not work, so plain is the baseline" in shown
    for name, (status, part) in {
        "raises": ("failed", line_of("return DataLoader(Noisy(lambda")),
        "hangs": ("timeout", line_of("time.sleep(600)")),
        "empty": ("failed", f"yields no batch, at {line_of('def empty')}"),
        "needs": ("failed", "needs `folder`: give it a default, or --set folder=VALUE"),
        "make": ("failed", "No module named 'absent', at broken.py:2: import absent"),
    }.items():
        assert (reasons[name][0], part in reasons[name][1]) == (status, True), reasons[name]


def test_a_parameter_that_changes_the_data_gets_a_table_of_its_own():
    frame = loaderbench.run("my bench.py:sized", side=[8, 4], seconds=0)
    assert frame[["side", "status", "baseline"]].values.tolist() == [
        [8, "ok", True],
        [4, "ok", True],
    ]
    assert "sized side=4 gives other data than sized side=8" in frame.attrs["notes"][0]


def test_an_endless_stream_is_timed_for_a_stretch():
    shown, rows = run("my bench.py:endless", *BRIEF)
    assert (rows["endless"]["status"], rows["endless"]["first_epoch_s"]) == ("ok", None)
    assert "only a stretch is timed" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.py"], "gone.py: No such file"),
        (["my bench.py", "images"], "images: write it as FILE.py or FILE.py:FUNCTION"),
        (["my bench.py:absent"], "my bench.py: it has no function absent"),
        (["syntax.py"], "at syntax.py:2: def bench_a(:"),
        (["my bench.py", "--set", "wrkers=1"], "--set wrkers=1: write NAME=VALUE"),
        (["my bench.py", "--tolerance", "x"], "--tolerance x: write FIELD=N"),
        (["my bench.py:sized", "--tolerance", "y=1"], "--tolerance y: the fields are batch"),
        (["my bench.py", "--strict"], "go with --against"),
        (["my bench.py", "--against", "main"], "not a git repository"),
    ],
)
def test_bad_input(arguments, message):
    Path("syntax.py").write_text("\ndef bench_a(:\n")
    assert message in cli("run", *arguments, code=2).stderr
