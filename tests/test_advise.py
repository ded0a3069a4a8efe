import functools
import importlib
import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import users_files
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import MACHINE, MIB, case, store
from support import ROOT, cli

from loaderbench.advise import choose, model
from loaderbench.advise.library import Library
from loaderbench.advise.types import Needs
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_count
from loaderbench.report.whole_data import PATH_BYTES
from loaderbench.suite import catalog

GIB = 2**30


def advice(*arguments):
    cli("advise", *arguments, "--json", "out.json")
    return json.loads(Path("out.json").read_text())


@functools.cache
def shipped():
    return Library.of_folder(ROOT / "results")


def options(journal, **needs):
    [fitted] = model.fit(journal.header.workload, [journal])
    found = choose.advise(fitted, Needs(**{"ram": 2**40, "cores": 2, **needs}))
    return found, {option.strategy: option for option in found.options}


def test_a_run_on_a_faster_day_does_not_flatter_its_cases():
    slow_day = store("text", case("loadtxt", 100, 400), case("fromstring", 150, 400), day=1)
    fast_day = store("text", case("loadtxt", 200, 400), case("manual", 220, 400), day=2)
    [fitted] = model.fit("text", [slow_day, fast_day])
    speeds = {one.strategy: one.speed[0] for one in fitted.candidates}
    assert speeds == pytest.approx({"loadtxt": 200, "manual": 220, "fromstring": 300})
    assert all(one.cpu_s_per_sample * one.speed[0] == pytest.approx(1) for one in fitted.candidates)


def test_it_prefers_the_users_own_runs_and_prices_the_conversion():
    assert advice("text", "--cores", 2)["source"] == "shipped"
    store(
        "text",
        case("loadtxt", 100, 400),
        case("fromstring", 200, 400),
        case("binary-cache", 500, 400, prepare_s=20, disk_bytes=MIB),
    )
    own = advice("text", "--cores", 2, "--ram", "16G")
    chosen = own["recommendation"]
    assert (own["source"], chosen["strategy"]) == ("own", "binary-cache")
    assert (chosen["runs"], own["runner_up"]["strategy"]) == (
        ["day1-standard-2.4.6/text"],
        "fromstring",
    )
    assert chosen["peak_bytes_range"] == pytest.approx([340 * MIB, 400 * MIB / 0.85])
    assert chosen["break_even_epochs"] == pytest.approx(20 / (1000 / 100 - 1000 / 500))
    assert not any("Extrapolating" in note for note in own["notes"])


def test_its_code_is_the_recipe_with_the_users_settings_and_runs():
    store("images", case("pillow", 100, 400, workers=2), case("threaded", 300, 400, workers=2))
    code = advice("images", "--cores", 4, "--batch-size", 3)["code"]
    assert (
        code == cli("recipe", "images", "threaded", "--set=workers=4", "--set=batch_size=3").stdout
    )
    Path("pasted.py").write_text(code, "utf-8")
    photos, _ = users_files.images("photos")
    shown = subprocess.check_output([sys.executable, "pasted.py", photos], text=True)
    assert shown == "Read 11 samples in epoch 1.\n"


def test_when_nothing_fits_it_gives_the_nearest_option_and_what_that_needs():
    store("metadata", case("list", 100, 301), case("list", 100, 330, workers=2))
    found = advice("metadata", "--ram", "4G", "--items", "8M", "--cores", 16, "--gpus", 2)
    nearest = found["nearest"]
    assert (found["recommendation"], nearest["params"]["workers"]) == (None, 0)
    need = f"{nearest['peak_bytes_range'][1] / GIB:.1f} GiB"
    assert nearest["peak_bytes"] == pytest.approx(2 * 8e6 * 1024, rel=0.15)
    assert f"needs {need} to be safe, and you have 4,096 MiB." in found["notes"][0]
    assert sum(note.startswith("Extrapolating") for note in found["notes"]) == 4


@pytest.mark.parametrize(
    ("step_ms", "strategy", "sentence"),
    [
        (200, "pillow", "It keeps your training step fed, at 50 samples/s."),
        (50, "threaded", "It keeps your training step fed, at 200 samples/s."),
        (20, "threaded", "fed at 500 samples/s: expect to wait 40% of the time."),
    ],
)
def test_the_usual_loader_wins_only_if_it_keeps_up(step_ms, strategy, sentence):
    journal = store("images", case("pillow", 100, 400), case("threaded", 300, 400))
    found, _ = options(journal, step_ms=step_ms)
    assert found.recommendation.strategy == strategy
    assert sentence in " ".join(found.paragraphs[0])


def test_memory_follows_the_batch_the_queue_and_the_workers():
    """Seven batches of 40 MiB are in flight, and each worker takes 12 MiB."""
    journal = store("images", case("pillow", 100, 604, workers=2, payload=MIB, items=10))

    def peak(**needs):
        return options(journal, **needs)[1]["pillow"].peak_bytes / MIB

    assert peak() == pytest.approx(604, abs=0.1)
    assert peak(batch_size=80) == pytest.approx(324 + 7 * 320, abs=1)
    assert peak(prefetch=4) == pytest.approx(324 + 11 * 40, abs=1)
    assert peak(cores=4) == pytest.approx(348 + 13 * 40, abs=1)


def test_an_option_fits_only_if_its_worst_heap_may_grow_with_the_batch():
    """The batches are tiny, and leave 100 MiB of the peak unexplained, or 150 in one trial."""
    tiny = {"workers": 2, "payload": 1, "items": 10}
    journal = store("tokens", case("datasets", 100, 424, **tiny))
    journal.append(replace(case("datasets", 100, 474, **tiny)[1], repeat=3))
    option = options(journal, batch_size=160)[1]["datasets"]
    assert option.peak_bytes / MIB == pytest.approx(324 + 4 * 100, abs=1)
    assert option.peak_bytes_range[1] / MIB == pytest.approx(324 + 16 * 150, abs=1)


def test_short_items_cost_less():
    journal = store("metadata", case("list", 100, 300 + 3 * 136 + 24, items=2**17, workers=2))
    short, usual = (options(journal, items=2**23, item_bytes=n)[1]["list"] for n in (64, 0))
    assert usual.peak_bytes - short.peak_bytes == pytest.approx(3 * 2**23 * (1024 - 64), rel=0.001)


def test_threads_copy_no_index_need_no_start_method_and_stop_at_the_gil():
    journal = store(
        "images", case("pillow", 9, 400, workers=2), case("threaded", 300, 400, workers=2)
    )
    found, _ = options(journal, cores=64, items=10**6 + 1000, start_method="spawn")
    assert {option.strategy for option in found.options} == {"threaded"}
    assert max(option.samples_per_s for option in found.options) == pytest.approx(
        300 / model.GIL_SHARE
    )
    for option in found.options:
        assert option.peak_bytes == pytest.approx(400 * MIB + 10**6 * PATH_BYTES)


def test_a_run_on_a_busy_machine_is_not_used():
    one, trial = case("loadtxt", 100, 400)
    trial.warnings = ["The machine was busy."]
    store("text", (one, trial))
    assert "the machine was busy" in " ".join(cli("advise", "text").stderr.split())
    assert advice("text")["source"] == "shipped"


def test_counts_are_read_as_people_write_them():
    assert {parse_count(text) for text in ("8M", "8 m", "8,000,000", "8000k", "8_000_000")} == {8e6}
    for text in ("8,5", "8.000", "8 MB", "0", ""):
        with pytest.raises(UserError, match="is not a count"):
            parse_count(text)


def test_it_does_not_preload_what_cannot_fit():
    journal = store(
        "arrays",
        case("np-load-torch", 100, 400, payload=MIB),
        case("preloaded", 900, 1400, payload=MIB),
    )
    assert options(journal, ram=8 * GIB)[0].recommendation.strategy == "preloaded"
    found, by_name = options(journal, ram=8 * GIB, items=100_000)
    assert by_name["preloaded"].peak_bytes == pytest.approx((400 + 100_000) * MIB, rel=0.001)
    assert (found.recommendation.strategy, found.runner_up) == ("np-load-torch", None)
    assert found.recommendation.peak_bytes == pytest.approx(400 * MIB + 99_000 * PATH_BYTES)


@pytest.mark.parametrize(
    ("method", "copies", "expected_copies"),
    [("fork", 1, 1), ("fork", 3, 3), ("spawn", 1, 1), ("spawn", 3, 4)],  # with the parent's pickle
)
def test_the_peak_of_a_large_list_is_its_copies(method, copies, expected_copies):
    interpreters = 324 if method == "fork" else 900
    measured = case(
        "list", 100, interpreters + 128 * copies + 6, items=2**17, workers=2, start_method=method
    )
    _, by_name = options(store("metadata", measured), items=2**27)
    assert by_name["list"].peak_bytes == pytest.approx(expected_copies * 128 * GIB, rel=0.06)


def test_one_copy_per_node_is_what_fits_eight_gpus():
    job = {"items": 2**17, "ranks": 2, "workers": 1}
    store("metadata", case("shared", 100, 434, items=2**17))
    store(
        "ranks", case("shared-per-rank", 100, 592, **job), case("shared-per-node", 100, 464, **job)
    )
    flags = "--ram", "48G", "--cores", 8, "--items", 2**23
    for workload in ("metadata", "ranks"):
        found = advice(workload, *flags, "--gpus", 8)
        assert found["recommendation"]["strategy"] == "shared-per-node"
        assert found["recommendation"]["peak_bytes"] == pytest.approx(12 * GIB, rel=0.05)
        assert "per_node" in found["code"]
    assert advice("metadata", *flags, "--gpus", 1)["recommendation"]["strategy"] == "shared"


def test_a_ceiling_is_never_advised():
    journal = store(
        "text", case("loadtxt", 1, 400), case("bare-read", 9, 300), ceilings=["bare-read"]
    )
    assert list(options(journal)[1]) == ["loadtxt"]


@pytest.mark.parametrize("workload", model.advised_workloads())
def test_the_shipped_results_give_a_recipe_for_every_workload(workload):
    chosen = choose.advise(shipped().nearest(workload, 2), Needs(2**34, 2)).recommendation
    assert catalog.strategies(workload)[chosen.strategy].recipe


def test_a_lossy_copy_is_named_and_chosen_only_on_request():
    store("train-images", case("pillow", 100, 400), case("bounded-jpegs", 300, 400))
    found = advice("train-images", "--cores", 2)
    assert (found["recommendation"]["strategy"], found["runner_up"]) == ("pillow", None)
    assert "is 3.00× as fast, but reads a copy that has lost detail" in found["notes"][0]
    allowed = advice("train-images", "--cores", 2, "--allow-lossy")
    assert allowed["recommendation"]["strategy"] == "bounded-jpegs"


def test_mapped_files_are_advised_up_to_their_limit():
    journal = store("arrays", case("np-load-torch", 100, 400), case("threaded-mmap", 900, 400))
    limit = importlib.import_module(catalog.strategies("arrays")["threaded-mmap"].module).MOST_MAPS
    assert options(journal, items=limit)[0].recommendation.strategy == "threaded-mmap"
    beyond, _ = options(journal, items=limit + 1)
    assert beyond.recommendation.strategy == "np-load-torch"
    assert any("is left out, as it is for up to 30,000 items" in note for note in beyond.notes)


ANY_NEEDS = st.builds(
    Needs,
    ram=st.integers(2**28, 2**42),
    cores=st.integers(1, 256),
    gpus=st.integers(0, 8),
    items=st.integers(0, 10**8),
    batch_size=st.sampled_from([0, 1, 64, 4096, 10**6]),
    step_ms=st.integers(0, 1000),
    start_method=st.sampled_from(["", "fork", "spawn"]),
    item_bytes=st.sampled_from([0, 1, 300, 10**5, 10**8]),
    prefetch=st.integers(0, 16),
    epochs=st.sampled_from([0, 0.1, 1, 300]),
)
STATED_RANGE = re.compile(r"\(([\d,.]+)(?: ([MG])iB)? to ([\d,.]+)(?: ([MG])iB)?\)")


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.sampled_from(model.advised_workloads()), st.sampled_from(["warm", "cold"]), ANY_NEEDS)
def test_no_needs_bring_a_lossy_copy_a_broken_limit_or_a_wide_range(workload, cache, needs):
    fitted = shipped().nearest(workload, needs.cores, needs.gpus, cache=cache)
    found = choose.advise(fitted or shipped().nearest(workload, needs.cores), needs)
    for option in filter(None, [found.recommendation, found.runner_up, found.nearest]):
        about = catalog.strategies(option.workload)[option.strategy].about
        assert not about.lossy
        assert not 0 < about.most_items < option.params["items"]
    for option in found.stated()["options"]:
        for name in ("samples_per_s", "peak_bytes"):
            low, high = option[f"{name}_range"] or (1, 1)
            assert high <= 4 * low
            assert (option[name] is None) == (option[f"{name}_range"] is None)
    for low, low_unit, high, high_unit in STATED_RANGE.findall(str(found.paragraphs)):
        rounding = 0.5
        low = (float(low.replace(",", "")) + rounding) * (1024 if low_unit == "G" else 1)
        assert (float(high.replace(",", "")) - rounding) * (
            1024 if high_unit == "G" else 1
        ) <= 4 * low


def test_a_speed_that_is_not_known_is_ranked_as_measured_and_has_a_command():
    """Threads are expected to stop at the GIL, which nobody has measured on 64 cores."""
    store("images", case("pillow", 200, 400, workers=2), case("threaded", 300, 400, workers=2))
    found = advice("images", "--cores", 64, "--ram", "512G")
    chosen = found["recommendation"]
    assert (chosen["strategy"], chosen["samples_per_s"]) == ("threaded", None)
    assert found["paragraphs"][0][1] == "Its speed is not known for your machine and data."
    assert "1.50× the speed of the usual way in the stored run" in found["paragraphs"][0][2]
    assert found["notes"][-1].endswith(found["measure_command"])
    assert "PATH: no such file" in cli(*shlex.split(found["measure_command"])[1:], code=2).stderr


@pytest.mark.parametrize(("epochs", "strategy"), [(1, "fromstring"), (100, "binary-cache")])
def test_a_conversion_has_to_pay_within_the_training(epochs, strategy):
    converting = case("binary-cache", 500, 400, prepare_s=20, disk_bytes=MIB)
    store("text", case("loadtxt", 100, 400), case("fromstring", 200, 400), converting)
    found = advice("text", "--cores", 2, "--epochs", epochs)
    assert found["recommendation"]["strategy"] == strategy


def test_only_the_runs_of_the_workload_on_the_nearest_machine_are_read():
    def damaged_after_its_header(workload, strategy, cores):
        machine = replace(MACHINE, name=f"cores-{cores}", cores=cores)
        path = store(workload, case(strategy, 100, 400), machine=machine).path
        path.write_text(path.read_text() + "{\n")
        return path

    store("text", case("loadtxt", 100, 400))
    damaged_after_its_header("images", "pillow", 2)
    large = damaged_after_its_header("text", "loadtxt", 64)
    for cores, skipped in [(3, []), (48, [f"{large}: line 5 is damaged"])]:
        library = Library.of_folder(Path("results"))
        assert library.nearest("text", cores).machine == MACHINE.name
        assert library.skipped == skipped


def test_cold_advice_comes_from_cold_cases_alone():
    warm = case("np-load-torch", 100, 400), case("threaded", 900, 400)
    store("arrays", *warm, case("np-load-torch", 50, 400, cache="cold"))
    chosen = advice("arrays", "--cache", "cold", "--cores", 2)["recommendation"]
    assert (chosen["strategy"], chosen["samples_per_s"]) == ("np-load-torch", pytest.approx(50))


def test_bad_input():
    assert "choose from metadata" in cli("advise", "video", code=2).stderr
    assert "gone: no such folder" in cli("advise", "text", "--results", "gone", code=2).stderr
    assert "no stored run of huge text" in cli("advise", "text", "--variant", "huge", code=2).stderr
