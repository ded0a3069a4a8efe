from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("clips")
    specs = cases(everything, variant="audio", workers=default_workers())
    for_video = [name for name in everything if name != "soundfile"]
    specs += cases(for_video, variant="video", workers=default_workers())
    return specs + cases("decoded-once", variant="audio", workers=0)


class Clips(benchmark.Benchmark):
    comparison = Comparison(
        name="clips",
        question="How should short random windows of long recordings be loaded?",
        reason=(
            "The usual code decodes a whole recording to keep a short window of it. A decoder "
            "that seeks does less, and a decoded copy leaves nothing to decode."
        ),
        guide="comparisons.md#clips",
        kind_of_data="Audio or video",
        workload="clips",
        baseline={"strategy": "decode-all"},
        grid=grid,
        likely_winner={"strategy": "kit"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()
