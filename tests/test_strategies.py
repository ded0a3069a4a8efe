"""One contract test for every strategy that is found."""

import pytest
from support import build, consume

from loaderbench import catalog, workloads
from loaderbench.runner import grid
from loaderbench.runner.plan import Plan
from loaderbench.runner.request import Request
from loaderbench.workloads import cache

VARIANTS = {"metadata": "", "arrays": "", "text": "large", "images": "small", "training": "losses"}
ALL = [(workload, name) for workload in VARIANTS for name in catalog.strategies(workload)]
ALL.remove(("training", "profiler-whole"))  # it never stops, so test_run.py gives it a process


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("workload", "name"), ALL)
def test_strategy_matches_the_reference(workload, name):
    """GPU decoders run here too, on their CPU backends. 18 items leave a short last batch."""
    missing = catalog.strategies(workload)[name].missing()
    if missing not in ("", catalog.NO_GPU):
        pytest.skip(missing)
    folder = cache.generated(workloads.get(workload), VARIANTS[workload], 18)
    loader, checker = build(workload, name, folder)
    consume(loader, checker)
    assert checker.mean_error <= (2 if workload == "images" else 0)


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
    assert used == {(plan.workload.name, name) for plan in plans for name in plan.strategies}
    for plan in plans:
        assert any(case.matches(plan.comparison.baseline) for case in plan.cases)
        assert len({case.label for case in plan.cases}) == len(plan.cases)


@pytest.mark.parametrize("workload", VARIANTS)
def test_data_comes_from_the_seed(workload, monkeypatch, tmp_path):
    def contents(root):
        monkeypatch.setenv("LOADERBENCH_CACHE", str(tmp_path / root))
        folder = cache.generated(workloads.get(workload), VARIANTS[workload], 4)
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    first = contents("first")
    assert len(first) >= 4
    assert first == contents("second")
