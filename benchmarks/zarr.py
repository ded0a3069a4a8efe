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
        reason=(
            "A library decompresses every chunk that a patch touches, whole. If you keep your data "
            "compressed, write chunks that are half of the patch along each axis, with a fast "
            "codec such as LZ4. zarr-python also pays for each chunk in Python, which TensorStore "
            "does not."
        ),
        guide="slow-hdf5-zarr.md",
        kind_of_data="Zarr",
        workload="patches",
        baseline={"strategy": "zarr-large"},
        grid=grid,
        in_quick=False,
        repeats=2,
        likely_winner={"strategy": "tensorstore-cache"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()
