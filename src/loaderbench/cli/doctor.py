"""`loaderbench doctor`."""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from loaderbench.cli.options import JsonFile, check_writable, export
from loaderbench.report import terminal


def command(
    arguments: Annotated[list[str], typer.Argument(metavar="-- python train.py ARGS...")],
    seconds: Annotated[float, typer.Option(min=1, help="Stop the script after this long.")] = 45,
    json_file: JsonFile = None,
    html: Annotated[
        Path, typer.Option(metavar="FILE", help="The report, with the memory timeline.")
    ] = Path("loaderbench-doctor.html"),
) -> None:
    """Find out why a training script runs out of memory or waits for data.

    The script really runs, side effects included: it may write checkpoints and logs, and it is
    stopped wherever it is when the time is up. The exit code is 1 if a problem is found or the
    script crashes.
    """
    from loaderbench.doctor import page
    from loaderbench.doctor.diagnosis import diagnose
    from loaderbench.doctor.observe import observe

    for path in (json_file, html):
        check_writable(path)
    evidence, ending = observe(arguments, seconds)
    diagnosis = diagnose(evidence, ending)
    out = terminal.console()
    terminal.say(out, "\n" + "\n".join(diagnosis.summary), "bold")
    for finding in diagnosis.findings:
        colour = "bold red" if finding.severity == "problem" else "bold"
        terminal.say(out, f"\n{finding.severity}: {finding.cause}", colour)
        for name, text in (
            ("Where", finding.where),
            ("Evidence", finding.evidence),
            ("Fix", finding.fix),
        ):
            terminal.say(out, f"  {name + ':':<10}{textwrap.indent(text, ' ' * 12).lstrip()}")
    problems = sum(finding.severity == "problem" for finding in diagnosis.findings)
    export(json_file, {**asdict(diagnosis), "timeline": list(map(asdict, evidence.sweeps))})
    page.write(html, diagnosis, evidence)
    terminal.say(out, f"\n{problems or 'No'} problem{'s' * (problems != 1)} found. Report: {html}")
    raise typer.Exit(1 if problems or evidence.exit_code else 0)
