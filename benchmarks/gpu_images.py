from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, vary
from loaderbench.system.limits import usable_cores


def grid(quick: bool) -> list[Spec]:
    """Each pipeline has all the cores, so that the grid fits in a short visit to a GPU."""
    cores = default_workers() if quick else usable_cores()
    pillow = cases("pillow", workers=cores, pin=True)
    nvjpeg = cases("nvjpeg", workers=max(2, cores // 4))  # its workers only read files
    hardware_only = cases("dali-gpu", workers=max(1, cores // 2), hw_decoder_load=1.0)
    specs = [
        *pillow,
        *cases("torchvision", workers=cores, pin=True),
        *nvjpeg,
        *cases("nvjpeg-torchcodec", workers=max(2, cores // 4)),
        *cases("dali-gpu", workers=cores),
        *hardware_only,
    ]
    if quick:
        specs += cases("pillow-uint8", workers=cores, pin=True) + cases("dali-cpu", workers=cores)
    else:  # decoding on the GPU competes with the model
        specs += vary([*pillow, *nvjpeg, *hardware_only], {"step_ms": 20})
    return vary(specs, {"variant": "gpu", "device": "cuda"})


class GpuImages(benchmark.Benchmark):
    comparison = Comparison(
        name="gpu-images",
        question="How do decoded JPEGs reach the GPU fastest?",
        reason=(
            "A GPU can decode JPEGs itself, so that only their compressed bytes are copied to it."
        ),
        guide="cuda.md#comparisons",
        workload="images",
        baseline={"strategy": "pillow"},
        grid=grid,
        likely_winner={"strategy": "dali-gpu"},
        repeats=3,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()
