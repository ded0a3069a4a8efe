from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers


def grid(_: bool) -> list[Spec]:
    workers = default_workers()
    specs = cases(["zarr-large", "zarr", "blosc2-kit"], variant="hdf5", workers=workers)
    return specs + cases(["tensorstore", "tensorstore-cache"], variant="hdf5", workers=2 * workers)


class Zarr(benchmark.Benchmark):
    comparison = Comparison(
        name="zarr",
        question="Which chunks and which reader suit patches from Zarr?",
        workload="patches",
        baseline={"strategy": "zarr-large"},
        grid=grid,
        in_quick=False,
        repeats=2,
        likely_winner={"strategy": "tensorstore-cache"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()
