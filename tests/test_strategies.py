"""One contract test for every strategy that is found."""

import os
import select
import socket

import pytest
import torch
from support import build, consume, measured, started_by_this_test

from loaderbench import workloads
from loaderbench.contract import Unsupported
from loaderbench.kit import MissingLibrary
from loaderbench.suite import catalog, grid
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request
from loaderbench.workloads import cache

VARIANTS = [
    *[(name, "") for name in ("metadata", "arrays", "multimodal", "records", "ranks", "rows")],
    *[("text", "large"), ("images", "small"), ("training", "losses")],
    *[("engines", "images"), ("engines", "arrays"), ("train-images", "")],
    *[("tokens", "windows"), ("tokens", "ragged"), ("clips", "audio"), ("clips", "video")],
    ("patches", "hdf5"),
]
ALL = [(*pair, name) for pair in VARIANTS for name in catalog.strategies(pair[0])]
ALL.remove(("training", "losses", "profiler-whole"))  # it never stops: see test_run.py
ALL.remove(("engines", "arrays", "spdl-io"))
ALL.remove(("clips", "video", "soundfile"))
ALL = [case for case in ALL if case[2] != "ray-data"]  # it starts a cluster: see below


@pytest.fixture(scope="session")
def folder_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("cache")

    def generated(workload, variant):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LOADERBENCH_CACHE", str(root))
            return cache.generated(
                workloads.get(workload), variant, 5 if variant == "video" else 18
            )

    return generated


@pytest.fixture(autouse=True)
def torch_keeps_its_threads():
    usual = torch.get_num_threads()
    yield
    torch.set_num_threads(usual)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("workload", "variant", "name"), ALL)
def test_strategy_matches_the_reference(workload, variant, name, folder_of):
    """GPU decoders run here too, on their CPU backends. 18 items leave a short last batch."""
    strategy = catalog.strategies(workload)[name]
    try:
        if strategy.missing() not in ("", catalog.NO_GPU):
            raise Unsupported(strategy.missing())
        loader, checker = build(workload, name, folder_of(workload, variant), variant=variant)
    except (Unsupported, MissingLibrary) as error:
        assert not os.environ.get("CI"), "CI installs every peer"
        pytest.skip(str(error))
    consume(loader, checker, [True] if name == "gc-collect" else [False, True])
    if strategy.flags & {"BARE", "OWN_CROPS"}:
        assert checker.mean_error is None
    elif "LOSSY" in strategy.flags:
        assert checker.mean_error <= 8
    else:
        rounding = 1e-5 if workload in ("multimodal", "clips") else 0
        pictures = {workload, variant} & {"images", "train-images", "video"}
        assert checker.mean_error <= (2 if pictures else rounding)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("workload", "variant", "name"),
    [
        *[("records", "", name) for name in ("tfrecord", "webdataset", "parquet", "litdata")],
        *[("tokens", "windows", name) for name in ("datasets-streaming", "litdata")],
    ],
)
def test_streams_are_split_between_workers_and_shuffled_anew(workload, variant, name, folder_of):
    if missing := catalog.strategies(workload)[name].missing():
        pytest.skip(missing)
    loader, checker = build(workload, name, folder_of(workload, variant), workers=2)
    consume(loader, checker, [False, False, True])
    assert checker.mean_error == 0


def test_ray_data_runs_and_asks_the_network_nothing(monkeypatch):
    """Any web request would come to this test's own socket, which is set as the proxy."""
    if missing := catalog.strategies("engines")["ray-data"].missing():
        pytest.skip(missing)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1,localhost")
        options = {"variant": "arrays", "workers": 1, "items": 18, "seconds": 0, "timeout": 300}
        row = measured("engines", strategy="ray-data", batch_size=4, **options)["ray-data"]
        assert select.select([proxy], [], [], 0)[0] == []
    assert (row["status"], row["mean_error"]) == ("ok", 0), row["reason"]
    assert not started_by_this_test()


@pytest.mark.parametrize("name", ["pageable", "pinned-blocking", "pinned-async", "uint8"])
@pytest.mark.filterwarnings("ignore:.*pin_memory")
def test_transfer_source_with_varying_batches(name):
    folder = cache.generated(workloads.get("transfer"), "varying", 40)
    loader, checker = build("transfer", name, folder, batch_size=8, variant="varying")
    assert [len(x) for x, _, _ in loader][:4] == [8, 3, 5, 1]
    consume(loader, checker)
    assert checker.mean_error == 0


@pytest.mark.parametrize("size", ["quick", "standard", "full"])
def test_every_strategy_is_in_a_comparison_with_a_baseline(size):
    plans = [Plan(comparison, Request(size)) for comparison in grid.comparisons().values()]
    used = {(plan.workload.name, case.strategy) for plan in plans for case in plan.cases}
    if size == "quick":
        used |= {(p.workload.name, name) for p in plans for name in p.comparison.not_in_quick}
    assert used == {(plan.workload.name, name) for plan in plans for name in plan.strategies}
    for plan in plans:
        assert any(case.matches(plan.comparison.baseline) for case in plan.cases)
        assert len({case.label for case in plan.cases}) == len(plan.cases)


@pytest.mark.parametrize(("workload", "variant"), VARIANTS)
def test_data_comes_from_the_seed(workload, variant, monkeypatch, tmp_path):
    def contents(root):
        monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path / root))
        folder = cache.generated(workloads.get(workload), variant, 1 if variant == "video" else 4)
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    first = contents("first")
    assert len(first) >= 4
    assert first == contents("second")
