"""`loaderbench advise` recommends a strategy and loader settings from stored runs."""

import os
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from loaderbench.cli.options import JsonFile
from loaderbench.cli.output import check_writable, export
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes, parse_count
from loaderbench.report import terminal

LEAST_STEP_MS = 0.001
FAULT_DRIFT = 1.5
"""The cost of a page fault varies by up to this factor on one machine."""
FAULT_ROUNDING = 1.05


class StartMethod(str, Enum):
    fork = "fork"
    spawn = "spawn"
    forkserver = "forkserver"


class Cache(str, Enum):
    warm = "warm"
    cold = "cold"


def command(
    workload: Annotated[str, typer.Argument(help="Such as metadata, arrays, text or images.")],
    ram: Annotated[
        str | None, typer.Option(metavar="16G", help="[default: this machine's]")
    ] = None,
    cores: Annotated[
        int | None, typer.Option(min=1, max=10**4, help="[default: this machine's]")
    ] = None,
    gpus: Annotated[int, typer.Option(min=0, max=10**4, help="Each has a loader of its own.")] = 0,
    items: Annotated[
        str | None, typer.Option(metavar="8M", help="Samples in the data set.")
    ] = None,
    item_size: Annotated[
        str | None, typer.Option(metavar="100K", help="The bytes of one file, or of one line.")
    ] = None,
    prefetch: Annotated[
        int | None, typer.Option(min=1, max=10**4, help="Your prefetch_factor.")
    ] = None,
    step_ms: Annotated[
        float, typer.Option(min=0, max=10**7, help="The training step, for one batch.")
    ] = 0,
    epochs: Annotated[
        float, typer.Option(min=0, max=10**9, help="The training's length. [default: long]")
    ] = 0,
    batch_size: Annotated[
        int | None, typer.Option(min=1, max=10**9, help="Samples in a batch.")
    ] = None,
    start_method: Annotated[StartMethod | None, typer.Option(help="If you must use one.")] = None,
    variant: Annotated[
        str, typer.Option(help="Such as small, large, ragged or video: see the run's tables.")
    ] = "",
    cache: Annotated[
        Cache, typer.Option(help="cold if the files do not stay in RAM.")
    ] = Cache.warm,
    fault_us: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=1000, help="The cost of a page fault. [default: this machine's]"
        ),
    ] = None,
    allow_lossy: Annotated[
        bool, typer.Option("--allow-lossy", help="Admit a copy of the data that has lost detail.")
    ] = False,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Your own runs. [default: results]")
    ] = None,
    json_file: JsonFile = None,
) -> None:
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
    if step_ms and not step_ms >= LEAST_STEP_MS:  # which NaN is not
        raise UserError(f"--step-ms {step_ms}: give 0, or at least {LEAST_STEP_MS} milliseconds")
    for flag, value in (("--fault-us", fault_us), ("--epochs", epochs)):
        if value != value:
            raise UserError(f"{flag} nan: give a number")
    needs = Needs(
        ram=parse_bytes(ram) if ram is not None else limits.usable_ram(),
        cores=cores or limits.usable_cores(),
        gpus=gpus,
        items=parse_count(items) if items is not None else 0,
        item_bytes=parse_bytes(item_size, 1) if item_size is not None else 0,
        prefetch=prefetch or 0,
        batch_size=batch_size or 0,
        step_ms=step_ms,
        start_method=start_method.value if start_method else "",
        allow_lossy=allow_lossy,
        epochs=epochs,
    )
    log = terminal.console(stderr=True)
    own = [results] if results else filter(Path.is_dir, [Path("results")])
    for folder in [*own, views.shipped_results()]:
        library = Library.of_folder(folder)
        fitted = library.nearest(workload, needs.cores, gpus, variant, cache.value)
        terminal.say_skipped(library.skipped)
        for path in library.busy:
            terminal.say(log, f"{path} is left out: the machine was busy.", "yellow")
        if fitted:
            break
    else:
        wanted = f"{variant} {workload} with a {cache.value} cache".strip()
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
