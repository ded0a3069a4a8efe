"""`loaderbench advise` recommends a strategy and loader settings from stored runs."""

import argparse
import os
from pathlib import Path

from loaderbench.cli.arguments import add_json, between
from loaderbench.cli.output import check_writable, export
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes, parse_count
from loaderbench.report import terminal

LEAST_STEP_MS = 0.001
FAULT_DRIFT = 1.5
"""The cost of a page fault varies by up to this factor on one machine."""
FAULT_ROUNDING = 1.05


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, this_machines = parser.add_argument, "The default is this machine's."
    add("workload", help="Such as metadata, arrays, text or images.")
    add("--ram", metavar="16G", help=this_machines)
    add("--cores", type=between(int, 1, 10**4), help=this_machines)
    add("--gpus", type=between(int, 0, 10**4), default=0, help="Each has a loader of its own.")
    add("--items", metavar="8M", help="Samples in the data set.")
    add("--item-size", metavar="100K", help="The bytes of one file, or of one line.")
    add("--prefetch", type=between(int, 1, 10**4), default=0, help="Your prefetch_factor.")
    add(
        "--step-ms",
        type=between(float, 0, 10**7),
        default=0,
        help="The training step, for one batch.",
    )
    add(
        "--epochs",
        type=between(float, 0),
        default=0,
        help="The training's length. The default is a long one.",
    )
    add("--batch-size", type=between(int, 1), default=0, help="Samples in a batch.")
    add("--start-method", choices=["fork", "spawn", "forkserver"], help="If you must use one.")
    add("--variant", default="", help="Such as small, large, ragged or video: see the tables.")
    add(
        "--cache",
        choices=["warm", "cold"],
        default="warm",
        help="It is cold if the files do not stay in RAM.",
    )
    add(
        "--fault-us",
        type=between(float, 0.01, 1000),
        help=f"The cost of a page fault. {this_machines}",
    )
    add("--allow-lossy", action="store_true", help="Admit a copy of the data that has lost detail.")
    add("--results", type=Path, metavar="DIR", help="Your own runs. The default is results.")
    add_json(parser)


def command(
    workload: str,
    ram: str | None,
    cores: int | None,
    gpus: int,
    items: str | None,
    item_size: str | None,
    prefetch: int,
    step_ms: float,
    epochs: float,
    batch_size: int,
    start_method: str | None,
    variant: str,
    cache: str,
    fault_us: float | None,
    allow_lossy: bool,
    results: Path | None,
    json_file: Path | None,
) -> int:
    """Recommend a strategy and loader settings, from your own runs or else the shipped ones."""
    from loaderbench.advise import choose, model
    from loaderbench.advise.library import Library
    from loaderbench.advise.types import Needs
    from loaderbench.recipes.script import script_by_name
    from loaderbench.report import views
    from loaderbench.system import limits, paging

    check_writable(json_file)
    if workload not in model.advised_workloads():
        raise UserError(
            f"there is no workload {workload!r}: choose from {', '.join(model.advised_workloads())}"
        )
    if 0 < step_ms < LEAST_STEP_MS:
        raise UserError(f"--step-ms {step_ms}: give 0, or at least {LEAST_STEP_MS} milliseconds")
    needs = Needs(
        ram=parse_bytes(ram) if ram is not None else limits.usable_ram(),
        cores=cores or limits.usable_cores(),
        gpus=gpus,
        items=parse_count(items) if items is not None else 0,
        item_bytes=parse_bytes(item_size, 1) if item_size is not None else 0,
        prefetch=prefetch,
        batch_size=batch_size,
        step_ms=step_ms,
        start_method=start_method or "",
        allow_lossy=allow_lossy,
        epochs=epochs,
    )
    log = terminal.console(stderr=True)
    own = [results] if results else filter(Path.is_dir, [Path("results")])
    for folder in [*own, views.shipped_results()]:
        library = Library.of_folder(folder)
        fitted = library.nearest(workload, needs.cores, gpus, variant, cache)
        terminal.say_skipped(library.skipped)
        for path in library.busy:
            terminal.say(log, f"{path} is left out: the machine was busy.", "yellow")
        if fitted:
            break
    else:
        wanted = f"{variant} {workload} with a {cache} cache".strip()
        raise UserError(f"no stored run of {wanted}: `loaderbench run` makes one")
    if measured_s := fitted.fault_s:
        fault_s = fault_us / 1e6 if fault_us else paging.fault_seconds()
        alike = FAULT_ROUNDING if fault_us else FAULT_DRIFT
        if not 1 / alike < fault_s / measured_s < alike:
            fitted = model.at_fault_cost(fitted, fault_s)
    advice = choose.advise(fitted, needs)
    if fitted.fault_s != measured_s:
        advice.notes.append(
            f"Speeds are scaled to your page faults of {fitted.fault_s * 1e6:.1f} µs, from the "
            f"{measured_s * 1e6:.1f} µs of the stored run."
        )
    source = "shipped" if os.path.samefile(folder, views.shipped_results()) else "own"

    out, code = terminal.console(), ""
    for heading, *sentences in advice.paragraphs:
        terminal.say(out, heading, "bold")
        terminal.say(out, "\n".join(f"  {sentence}" for sentence in sentences))
    for note in advice.notes:
        terminal.say(out, note, "yellow")
    basis = ", ".join(filter(None, [fitted.variant, fitted.machine, fitted.version]))
    terminal.say(
        out, f"\nFrom {'the shipped' if source == 'shipped' else 'your own'} results: {basis}"
    )
    if chosen := advice.recommendation:
        terminal.say(out, "\n".join(f"  {run}" for run in chosen.runs))
        if code := script_by_name(chosen.workload, chosen.strategy, chosen.params):
            terminal.say(out, f"\n{code}")
    export(json_file, advice.stated() | {"code": code, "source": source, "machine": fitted.machine})
    return 0
