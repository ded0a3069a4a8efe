"""`loaderbench watch` runs any command under the memory meter."""

import argparse
from dataclasses import asdict
from pathlib import Path

from loaderbench.cli.arguments import add_command, add_json
from loaderbench.cli.hangup import hangup_as_interrupt
from loaderbench.cli.output import check_writable, export
from loaderbench.common.units import show_bytes
from loaderbench.report import terminal
from loaderbench.system import nvml
from loaderbench.system.memory.meter import Meter
from loaderbench.system.memory.process import PSS, WHOLE_MACHINE
from loaderbench.system.watch import signals_for_the_command, watch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    add_command(parser)


@hangup_as_interrupt()
def command(arguments: list[str], json_file: Path | None) -> int:
    """Run any command under the memory meter. Its output and exit code pass through."""
    check_writable(json_file)
    with signals_for_the_command():  # a late one must not cost the report either
        code, meter = watch(arguments)
        _report(code, meter, json_file)
    return code


def _report(code: int, meter: Meter, json_file: Path | None) -> None:
    out = terminal.console(stderr=True)
    peak = max(meter.sweeps, key=lambda sweep: sweep.total, default=None)
    file_backed = max((sweep.file_backed for sweep in meter.sweeps), default=0)
    device = max((sweep.device or 0 for sweep in meter.sweeps), default=0)
    if peak and meter.method == WHOLE_MACHINE:
        terminal.say(out, f"Peak {show_bytes(peak.total)} at {peak.seconds:.1f} s.")
    elif peak:
        terminal.say(
            out,
            f"Peak {show_bytes(peak.total)} at {peak.seconds:.1f} s: {show_bytes(peak.anonymous)} "
            f"anonymous in {len(peak.processes)} process(es), {show_bytes(peak.shared)} shared. "
            f"File-backed, not in the peak: up to {show_bytes(file_backed)}.",
        )
    else:
        terminal.say(out, "The command ended before its memory could be read.")
    if device:
        terminal.say(out, f"Device: {show_bytes(device)} ({meter.device_method}).")
    if hint := nvml.missing_binding():
        terminal.say(out, hint, "yellow")
    if meter.method != PSS:
        terminal.say(out, f"Memory is {meter.method}.", "yellow")
    fields = {
        "peak_bytes": meter.peak,
        "exit_code": code,
        "shared_bytes": max((sweep.shared for sweep in meter.sweeps), default=0),
        "file_backed_bytes": file_backed,
        "device_bytes": device or None,
        "memory_method": meter.method,
        "timeline": [asdict(sweep) for sweep in meter.timeline(500)],
    }
    export(json_file, fields)
