"""`loaderbench doctor`, on scripts that really have each fault, and on their mended twins."""

import argparse
import functools
import gc
import gzip
import json
import os
import re
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import COMMAND, ROOT, cli, started_by_this_test, with_tmpfs

from loaderbench.common.errors import UserError
from loaderbench.doctor import capture
from loaderbench.doctor.agent import census
from loaderbench.doctor.agent.schema import AgentError, State, Tick
from loaderbench.doctor.agent.trend import steady_rate
from loaderbench.doctor.cause import causes, docs_table
from loaderbench.doctor.causes.slow_line import keeps_a_part_of_a_result
from loaderbench.doctor.diagnosis import diagnose
from loaderbench.doctor.evidence import Process
from loaderbench.doctor.sharing import shared_in_place_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the agent reads /proc")
PATIENTS = ROOT / "tests/patients"
FAULTS = {
    path.stem: found.groups()
    for path in sorted(PATIENTS.glob("*.py"))
    if (found := re.match(r"# expect: (\S+) at (.*)", path.read_text(encoding="utf-8")))
}
LIVE = (
    "copy_on_read",
    "copied_to_workers",
    "duplicate_samples",
    "unpicklable",
    "shared_handle",
    "profiler",
    "same_order",
    "missing_samples",
    "stale_epoch",
    "mutated_dataset",
    "shuffle_buffer",
    "bad_sample",
    "crashing_sample",
    "odd_sample",
    "odd_last_batch",
    "empty_folder",
    "sorted_classes",
    "reseeded_order",
    "retried_samples",
    "filtered_table",
    "emptied_batch",
    "missing_labels",
    "seed_of_each_rank",
    "half_a_stream",
    "split_overlap",
)
"""These also run for real each time, as their evidence does not depend on the machine's speed."""
LIVE_AND_TIMED = (
    "fork_hang",
    "growing_container",
    "in_flight",
    "leaked_processes",
    "native_leak",
    "open_files",
    "oversubscription",
    "page_cache",
    "repeated_random",
    "retained_batches",
    "retained_graph",
    "slow_line",
    "slow_sampler",
    "stuck_sample",
    "too_few_workers",
    "uneven_ranks",
    "worker_cache",
    "worker_conflict",
    "worker_overhead",
    "worker_restart",
)
"""These run for real too. On a busy machine, their cause may be found with another severity."""
HANGING = (
    "fork_hang",
    "stuck_sample",
    "uneven_ranks",
    "in_flight",
    "empty_loader",
    "drained_generator",
)


def doctor(script, *arguments, seconds=60):
    launcher, prefix = [sys.executable], []
    if script in ("same_order", "uneven_ranks", "seed_of_each_rank"):
        launcher = [
            Path(sys.executable).with_name("torchrun"),
            "--standalone",
            "--nproc-per-node=2",
        ]
        launcher.append("--local-addr=127.0.0.1")
    if script == "in_flight":
        prefix = with_tmpfs("/dev/shm", "64m")
    target = ["-m", script] if script == "duplicate_samples" else [PATIENTS / f"{script}.py"]
    options = ["--seconds", seconds, "--json", "out.json", "--capture", "capture.gz"]
    command = [*prefix, *COMMAND, "doctor", *options, "--", *launcher, *target, *arguments]
    environment = os.environ | {"PYTHONPATH": f"{PATIENTS}{os.pathsep}{os.environ['PYTHONPATH']}"}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment)
    assert Path("out.json").exists(), done.stderr
    assert not started_by_this_test()
    return done, json.loads(Path("out.json").read_text())


def problems(report):
    return [finding for finding in report["findings"] if finding["severity"] == "problem"]


def test_every_cause_has_a_script():
    need_a_gpu = {"unpinned-copy", "device-growth"}  # see test_doctor_gpu.py and test_gpu.py
    assert {cause for cause, _ in FAULTS.values()} == set(causes()) - {"unknown"} - need_a_gpu


def test_every_cause_that_has_a_script_is_found_in_a_real_run():
    live = {FAULTS[script][0] for script in (*LIVE, *LIVE_AND_TIMED)}
    assert live == {cause for cause, _ in FAULTS.values()}


def test_the_docs_list_every_cause_as_it_declares_itself():
    assert docs_table() in (ROOT / "docs/doctor.md").read_text(encoding="utf-8"), "make figures"


def assert_only_its_fault_is_named(script, report):
    cause, where = FAULTS[script]
    found = [finding for finding in report["findings"] if finding["cause"] == cause]
    assert [where in finding["where"] for finding in found] == [True], report["findings"]
    assert problems(report) == ([] if cause == "page-cache" else found)


@pytest.mark.parametrize("script", LIVE)
def test_fault_is_named_in_a_real_run(script):
    done, report = doctor(script)
    cause, where = FAULTS[script]
    assert any(f["cause"] == cause and where in f["where"] for f in problems(report)), done.stdout
    assert done.returncode == 1
    assert asdict(diagnose(*capture.load(Path("capture.gz"))))["findings"] == report["findings"]


@pytest.mark.parametrize("script", LIVE_AND_TIMED)
def test_timed_fault_is_named_in_a_real_run(script):
    done, report = doctor(script, seconds=16 if script in HANGING else 60)
    cause, where = FAULTS[script]
    assert any(f["cause"] == cause and where in f["where"] for f in report["findings"]), done.stdout


recorded = set()


@pytest.fixture
def replayed(request):
    """The diagnosis of a stored capture of a real run, which --record-captures takes anew."""

    def diagnosis_of(script, *arguments):
        path = ROOT / "tests/captures" / f"{script}{''.join(arguments)}.json.gz"
        if request.config.getoption("--record-captures") and path not in recorded:
            recorded.add(path)
            doctor(script, *arguments, seconds=18 if script in HANGING else 60)
            text = gzip.decompress(Path("capture.gz").read_bytes()).decode()
            for folder in (Path.cwd().parent, sys.prefix, sys.base_prefix, ROOT):
                text = text.replace(str(folder), "")
            path.write_bytes(gzip.compress(text.encode(), mtime=0))
        return asdict(diagnose(*capture.load(path)))

    return diagnosis_of


@pytest.mark.parametrize("script", FAULTS)
def test_fault_is_named(script, replayed):
    assert_only_its_fault_is_named(script, replayed(script))


def test_a_scan_of_the_heap_keeps_nothing_alive():
    kept = [threading.Event()]
    reference = weakref.ref(kept[0])
    gc.disable()
    try:
        assert id(kept) in map(id, census.instances_of([list]))
        del kept
        assert reference() is None
    finally:
        gc.enable()


def test_the_holder_of_open_files_is_named(replayed):
    [kept], [lost] = problems(replayed("kept_files")), problems(replayed("open_files"))
    assert "Shards.readers holds" in kept["evidence"]
    assert "holds" not in lost["evidence"]


@pytest.mark.parametrize("script", FAULTS)
def test_mended_twin_has_no_problem(script, replayed):
    report = replayed(script, "--mended")
    assert (problems(report), report["exit_code"]) == ([], 0)
    assert ("No torch DataLoader" in report["summary"][0]) == (
        script in ("no_loader", "drained_generator")
    )


@pytest.mark.parametrize(
    "script", ["warm_up", "bounded_cache", "small_list", "accumulation", "evaluation"]
)
def test_healthy_script_has_no_problem(script, replayed):
    report = replayed(f"healthy_{script}")
    assert (problems(report), report["exit_code"]) == ([], 0)
    assert "Memory is not growing" in report["summary"][1]


@pytest.mark.parametrize(
    ("script", "field", "text"),
    [
        ("metric_state", "fix", "\nmetric.reset()"),
        ("metric_state", "evidence", "made at metric_state.py:7: metric.update("),
        ("uneven_ranks", "fix", "itertools.islice(loader, 20)"),
        ("missing_samples", "evidence", "25,000 of 100,000 samples"),
        ("seed_of_each_rank", "evidence", "another seed"),
        ("seed_of_each_rank", "fix", "DistributedSampler(dataset, seed=0)"),
        ("half_a_stream", "evidence", "of 400 samples, 200 are never read (50%)"),
        ("drained_generator", "evidence", "after 40 steps"),
        ("slow_line", "evidence", "It is a garbage collection"),
        ("bad_sample", "evidence", "read all 200 samples one by one, and 2 failed"),
        ("odd_sample", "evidence", "shape (1, 4, 4), where 7 of the 8 samples have (3, 4, 4)"),
        ("odd_last_batch", "fix", "drop_last=True"),
        ("odd_label", "evidence", "to 10, and earlier ones 0 to 9"),
        ("empty_loader", "evidence", "has 24 samples. A batch has 32"),
        ("empty_folder", "evidence", "Photos.paths is empty"),
        ("open_decoders", "evidence", "made at open_decoders.py:"),
        ("kept_views", "fix", "clone()"),
        ("filtered_table", "evidence", "KeyError: 57 at filtered_table.py:"),
        ("retried_samples", "evidence", "in retries after FileNotFoundError"),
        ("stuck_sample", "evidence", "It was reading sample 200, 200.npy"),
        ("filling_handles", "evidence", "Cells.arrays, which holds 200 of h5py's Dataset"),
    ],
)
def test_findings_use_the_scripts_own_names_and_numbers(script, field, text, replayed):
    assert text in problems(replayed(script))[0][field]


def test_the_account_of_a_sound_split_is_stated(replayed):
    assert replayed("seed_of_each_rank", "--mended")["summary"][-1] == (
        "Of 300,001 samples, each reaches exactly one of 2 ranks, and 1 is repeated as padding. "
        "Every rank takes 2,344 steps. Batches are as mixed as a full shuffle's."
    )


ENTANGLED = """
import multiprocessing, random, torch
open("order.txt", "w").write("".join(f"{n * 7 % 64:02}" for n in range(64)))
class Order:
    file, passes = open("order.txt", "rb", buffering=0), multiprocessing.RawValue("i", 0)
    def __iter__(self):
        while digits := self.file.read(2):
            yield int(digits) if random.random() < 2 else 0
        self.passes.value += 1
random.seed(0)
got = [int(batch) for batch in torch.utils.data.DataLoader(range(64), sampler=Order())]
__import__("time").sleep(0.5)
print(got, Order.passes.value, random.random())
"""


def test_counting_a_sampler_moves_no_file_and_writes_no_shared_memory():
    Path("train.py").write_text(ENTANGLED)
    alone = subprocess.check_output([sys.executable, "train.py"], text=True)
    watched = cli("doctor", "--", sys.executable, "train.py").stdout
    assert watched.startswith(alone)
    assert "its sampler was not read" in watched


@pytest.mark.parametrize(
    ("line", "is_wasteful"),
    [
        ("return read_video(path)[0][index]", True),
        ("x = ranks(series)[:32].copy()", True),
        ("return torch.stft(wave, 400).abs().mean(1)", False),
        ("frame = VideoDecoder(self.paths[index])[at]", False),
        ("wave = librosa.load(self.paths[index])[0]", False),
        ("return self.mel(wave)[:, None]", False),
    ],
)
def test_a_small_result_alone_is_no_sign_of_waste(line, is_wasteful):
    assert keeps_a_part_of_a_result(line) == is_wasteful


def test_nothing_is_said_that_a_short_or_crashed_run_cannot_support(replayed):
    report = replayed("duplicate_samples")
    assert (report["waiting_share"], "too short to tell" in report["summary"][0]) == (None, True)
    evidence, ending = capture.load(ROOT / "tests/captures/no_loader.json.gz")
    assert diagnose(evidence, ending).seconds_to_out_of_memory
    evidence.exit_code = 1
    for process in evidence.processes.values():
        process.counts_whole = True
    assert diagnose(evidence, ending).seconds_to_out_of_memory is None


def test_tune_is_suggested_with_the_step_and_without_a_launcher_that_it_refuses():
    evidence, ending = capture.load(ROOT / "tests/captures/waits_a_third.json.gz")
    evidence.free_shm, evidence.profiles = 1, {}
    evidence.command = ["/bin/torchrun", "--nproc-per-node", "2", "train.py", "--lr=1"]
    wanted = r"tune --patch faster.diff --step-ms [\d.]+ -- "
    assert re.search(f"{wanted}/bin/torchrun --nproc", diagnose(evidence, ending).next_step)
    evidence.command = ["accelerate", "launch", "train.py", "--lr=1"]
    assert re.search(f"{wanted}python train.py --lr=1$", diagnose(evidence, ending).next_step)


SLOW_TRANSFORM = """
import random, torch
from torchvision import transforms

class Jitter:
    def __call__(self, x):
        return x + sum(random.random() for _ in range(30_000))

class Rows:
    transform = transforms.Compose([torch.relu, Jitter()])
    def __len__(self):
        return 100_000
    def __getitem__(self, index):
        return self.transform(torch.ones(4))

loader = torch.utils.data.DataLoader(Rows(), 8)
for batch in loader:
    pass
"""


def test_the_costliest_step_is_named_and_a_random_one_is_never_to_be_stored():
    Path("train.py").write_text(SLOW_TRANSFORM)
    command = ["doctor", "--seconds=16", "--json=out.json", "--", sys.executable, "train.py"]
    shown = subprocess.run([*COMMAND, *command], capture_output=True, text=True).stdout
    report = json.loads(Path("out.json").read_text())
    assert "`Jitter` (__main__.Jitter). It is random, so its result must not be stored." in shown
    assert not any("store" in finding["fix"] for finding in report["findings"])


def test_only_a_shuffle_that_repeats_is_a_problem():
    _, report = doctor("fixed_orders")
    found = [(f["severity"], f["where"]) for f in report["findings"] if f["cause"] == "same-order"]
    assert found == [("info", "the DataLoader of Noise at fixed_orders.py:7")]
    assert not [line for line in report["not_examined"] if "agent" in line]


def test_a_wait_is_priced_and_never_called_fine(replayed):
    report = replayed("waits_a_third")
    gain = 1 / (1 - report["waiting_share"])
    assert report["summary"][0].startswith("Loading slows the loop")
    assert f"would be {gain:.2f}× as fast" in report["summary"][0]
    evidence, ending = capture.load(ROOT / "tests/captures/waits_a_third.json.gz")
    evidence.free_shm, evidence.profiles = 1, {}  # so that no cause has a fix to offer
    assert "no single fault explains it" in diagnose(evidence, ending).verdict


def test_growth_with_a_known_end_is_not_forecast_to_fill_ram():
    evidence, ending = capture.load(ROOT / "tests/captures/cycle_over_the_kit.json.gz")
    evidence.free_ram = 2**40
    roomy = diagnose(evidence, ending)
    more = int(re.search(r"at most ([\d,]+) MiB more", roomy.summary[1])[1].replace(",", ""))
    assert (roomy.seconds_to_out_of_memory, 3000 < more < 4200) == (None, True)  # of 4,096
    evidence.free_ram = 2**31
    assert diagnose(evidence, ending).seconds_to_out_of_memory > 0


def test_the_probes_need_only_the_standard_library():
    program = (
        "import sitecustomize as start;"
        "print(*start._module('_loaderbench_doctor.agent.probe', start.DOCTOR).watchers())"
    )
    folder = Path(capture.__file__).with_name("inject")
    shown = subprocess.check_output([sys.executable, "-SEBc", program], cwd=folder, text=True)
    assert {"bad-sample", "odd-batch", "empty-loader", "sorted-classes"} <= set(shown.split())


def test_the_fix_for_a_container_keeps_its_values():
    import numpy
    import pandas

    table = pandas.DataFrame({"name": ["a", "b"], "hits": [numpy.arange(2), numpy.arange(3)]})
    for kind, value, read, expected in [
        ("dict", {"b": [2], "a": [1]}, lambda held: held["b"], [2]),
        ("set", {"x", "y"}, lambda held: ("y" in held, "z" in held), (True, False)),
        ("list", ["x", "y"], lambda held: held[1], "y"),
        ("DataFrame", table, lambda held: list(held["hits"].iloc[1]), [0, 1, 2]),
    ]:
        dataset = SimpleNamespace(items=value)
        exec(shared_in_place_of("Captions.items", kind), {"self": dataset})
        assert (dataset.items is value, read(dataset.items)) == (False, expected)


def test_the_fix_for_a_shared_generator_ends_the_repeats(replayed):
    *seeding, call = problems(replayed("repeated_random"))[0]["fix"].splitlines()
    assert call == "DataLoader(..., worker_init_fn=seed_worker)"
    program = [
        "import numpy as np, torch",
        "class Jittered(list):",
        "    rng = np.random.default_rng(0)",
        "    def __getitem__(self, index): return self.rng.random()",
        *seeding,
        "for mend in (None, seed_worker):",
        "    data = Jittered(range(8))",
        "    loader = torch.utils.data.DataLoader(data, num_workers=2, worker_init_fn=mend)",
        "    print(len({draw.item() for draw in loader}))",
    ]
    shown = subprocess.check_output([sys.executable, "-c", "\n".join(program)], text=True)
    assert shown.split() == ["4", "8"]


def healthy_evidence():
    return capture.load(ROOT / "tests/captures/healthy_accumulation.json.gz")[0]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda seen: None, "No problems found"),
        (lambda seen: vars(seen).update(exit_code=1), "The script crashed"),
        (lambda seen: vars(seen).update(exit_code=None, ended=seen.ended + 60), "No batch came"),
        (lambda seen: seen.processes.clear(), "training was never reached"),
        (lambda seen: seen.mains[0].all(AgentError).append(AgentError("Oops")), "too little"),
    ],
)
def test_only_a_healthy_loop_is_called_clear(change, verdict):
    change(evidence := healthy_evidence())
    assert verdict in diagnose(evidence, "").verdict


def test_two_captures_are_compared():
    before, after = (ROOT / f"tests/captures/worker_cache{m}.json.gz" for m in ("", "--mended"))
    shown = cli("doctor", "--replay", after, "--before", before).stdout
    assert "No longer found: worker-cache." in shown
    assert "Peak memory: " in shown


def test_the_timeline_has_a_point_a_second():
    times = [sweep.seconds for sweep in healthy_evidence().sweeps]
    assert len(times) > times[-1] - times[0] > 4


def test_replay_names_what_it_cannot_read():
    whole = (ROOT / "tests/captures/healthy_accumulation.json.gz").read_bytes()
    Path("whole.gz").write_bytes(whole)
    assert "No problems found" in cli("doctor", "--replay", "whole.gz").stdout
    for content, message in [
        (whole[:-9], "damaged"),
        (b"{}", "damaged"),
        (gzip.compress(b'{"format_version": 1, "evidence": {"@": "json"}}'), "damaged"),
        (gzip.compress(b'{"format_version": 99}'), "newer"),
    ]:
        Path("bad.gz").write_bytes(content)
        with pytest.raises(UserError, match=f"bad.gz: .*{message}"):
            capture.load(Path("bad.gz"))


def test_data_order_and_random_state_are_untouched():
    done, report = doctor("healthy_epochs")
    alone = subprocess.check_output([sys.executable, PATIENTS / "healthy_epochs.py"], text=True)
    assert alone.startswith("state")
    assert (done.stdout.splitlines()[0], problems(report)) == (alone.strip(), [])
    assert done.returncode == 0


def test_summary_and_page_of_a_leak(page):
    evidence, ending = capture.load(ROOT / "tests/captures/native_leak.json.gz")
    evidence.command.append("<b>bold</b>")
    capture.save(Path("marked.gz"), evidence, ending)
    cli("doctor", "--replay", "marked.gz", "--json", "out.json", code=1)
    report = json.loads(Path("out.json").read_text())
    assert "Loading is not the bottleneck" in report["summary"][0]
    assert "in the main process" in report["summary"][1]
    assert report["seconds_to_out_of_memory"] > 0
    page.goto(Path("loaderbench-doctor.html").absolute().as_uri())
    assert page.locator(".chart .point").count() > 5
    assert "<b>bold</b>" in page.locator("main").inner_text()
    assert "native-leak" in page.locator("h2").first.inner_text()


def test_a_crash_and_a_wrong_command_are_reported():
    shown = cli("doctor", "--", sys.executable, "-c", "raise SystemExit(3)", code=1).stdout
    assert "crashed, with exit code 3" in shown
    assert "train.py: no such program" in cli("doctor", "--", "train.py", code=2).stderr
    assert "side effects" in " ".join(cli("doctor", "--help").stdout.split())


@pytest.mark.parametrize(
    ("shape", "leaks"),
    [
        (lambda t: 10 * t, True),
        (lambda t: 10 * t + 60 * (t % 2), True),
        (lambda t: 50 * (t // 2), True),
        (lambda t: min(20 * t, 200), False),
        (lambda t: min(20 * t, 320), False),
        (lambda t: min(50 * t, 200) + t / 10, False),
        (lambda t: 300 * (1 - 0.7**t), False),
        (lambda t: 100 * (t % 4), False),
        (lambda t: 500 * (t > 17), False),
    ],
)
def test_only_a_lasting_climb_is_a_leak(shape, leaks):
    assert bool(steady_rate([(n / 2.5, shape(n / 2.5)) for n in range(50)], 32)) == leaks


@pytest.mark.parametrize(
    ("gains", "traced", "mib_per_s"),
    [
        ([40] * 9 + [0] * 5, range(9, 14), 100),
        ([40] * 8 + [0] * 6 + [40] * 2, range(8, 13), 100),
        ([40] * 9 + [0] * 5, (), 0),
        ([40] * 9 + [0] * 12, range(9, 12), 0),
    ],
    ids=["stalled at the end", "stalled in the middle", "a plateau", "a plateau after a trace"],
)
def test_a_stall_under_a_trace_is_not_taken_for_a_plateau(gains, traced, mib_per_s):
    ticks = []
    for number in range(len(gains)):
        resident = sum(gains[: number + 1]) * 2**20
        ticks.append(
            Tick(State(batches=number + 1), resident, resident, is_traced=number in traced)
        )
        ticks[-1].time = number * 0.4
    assert Process(1, ticks).leak_rate / 2**20 == pytest.approx(mib_per_s)


@pytest.mark.parametrize("most", [None, 4096])
def test_the_results_of_a_large_cache_are_found(most):
    cached = functools.lru_cache(most)(lambda number: f"result {number}")
    assert list(map(cached, range(5))) == list(census.items_of(cached))


def test_what_many_items_refer_to_is_not_counted_for_each():
    parser = argparse.ArgumentParser()
    for group in (parser.add_argument_group() for _ in range(10)):
        for _ in range(20):
            group.add_argument(f"--option-{len(parser._actions)}")
    assert census.size_of(parser._actions) < 2**20
    assert census.size_of([{"text": f"{n:1000}"} for n in range(1000)]) > 10**6


def test_a_scan_of_the_heap_does_not_break_a_thread_that_builds_tuples():
    class Marker:
        pass

    marker, stop = Marker(), threading.Event()

    def build():
        while not stop.is_set():
            tuple(number for number in range(1000))

    with ThreadPoolExecutor() as pool:
        building = pool.submit(build)
        scans = [census.instances_of([Marker]) for _ in range(10)]
        stop.set()
        building.result()
    assert scans == [[marker]] * 10
