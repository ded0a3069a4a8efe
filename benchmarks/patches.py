from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of

FOR_SLICES = ["reopen", "raw-chunks-threads", "fitted-chunks", "several-patches"]
FOR_NIFTI = ["reopen", "kept-open", "nibabel", "monai-persistent"]
ELSEWHERE = ["monai-persistent", "tensorstore-cache", "zarr-large"]
"""The first is in the table of NIfTI files, and the others are in the comparison `zarr`."""
COLD = ["reopen", "raw-chunks-threads", "fitted-lz4", "tensorstore"]
EVERYWHERE = ["blosc2-kit", "npy-threads"]


def grid(quick: bool) -> list[Spec]:
    workers, everything = default_workers(), strategies_of("patches")
    if quick:
        return cases(everything, variant="hdf5", workers=workers)
    everything = [name for name in everything if name not in ELSEWHERE]
    return [
        *cases(everything, variant="hdf5", workers=workers),
        *cases(["reopen", "npy", "monai-cache"], variant="hdf5", workers=0),
        *cases("reopen", variant="hdf5", workers=workers, allocator="thresholds"),
        *cases("tensorstore", variant="hdf5", workers=2 * workers),
        *cases(COLD + EVERYWHERE, variant="hdf5", workers=workers, cache="cold"),
        *cases(FOR_SLICES + EVERYWHERE, variant="slices", workers=workers),
        *cases(FOR_NIFTI + EVERYWHERE, variant="nifti", workers=workers),
    ]


class Patches(benchmark.Benchmark):
    comparison = Comparison(
        name="patches",
        question="How should random patches of large HDF5, Zarr or NIfTI arrays be loaded?",
        reason=(
            "A library decompresses every chunk that a patch touches, whole. If you keep your data "
            "compressed, write chunks that are half of the patch along each axis, with a fast "
            "codec such as LZ4 in place of gzip."
        ),
        guide="slow-hdf5-zarr.md",
        kind_of_data="HDF5 or NIfTI",
        workload="patches",
        baseline={"strategy": "reopen"},
        grid=grid,
        in_quick=False,
        repeats=3,
        likely_winner={"strategy": "npy-threads"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()
