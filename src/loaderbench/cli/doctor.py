"""`loaderbench doctor` finds out why a training script runs out of memory or waits for data."""

import argparse
import textwrap
from dataclasses import asdict
from pathlib import Path

from loaderbench.cli.arguments import add_command, add_json, between
from loaderbench.cli.hangup import hangup_as_interrupt
from loaderbench.cli.output import check_page_file, check_writable, export
from loaderbench.common.errors import UserError
from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds",
        type=between(float, 1),
        default=45,
        help="Stop the script after this long. The default is %(default)s.",
    )
    parser.add_argument(
        "--html",
        type=Path,
        default=Path("loaderbench-doctor.html"),
        metavar="FILE",
        help="The report, with the memory timeline. The default is %(default)s.",
    )
    parser.add_argument(
        "--capture", type=Path, metavar="FILE", help="Also save what was seen, for --replay."
    )
    parser.add_argument(
        "--replay", type=Path, metavar="FILE", help="Diagnose a capture, and run no script."
    )
    parser.add_argument(
        "--before", type=Path, metavar="FILE", help="An earlier capture, to compare this run with."
    )
    add_json(parser)
    add_command(parser, required=False)


@hangup_as_interrupt()
def command(
    arguments: list[str],
    seconds: float,
    json_file: Path | None,
    html: Path,
    capture: Path | None = None,
    replay: Path | None = None,
    before: Path | None = None,
) -> int:
    """Find out why a training script runs out of memory or waits for data.

    The script really runs, side effects included: it may write checkpoints and logs, and it is
    stopped wherever it is when the time is up. The exit code is 1 if a problem is found or the
    script crashes.
    """
    from loaderbench.doctor import capture as captures
    from loaderbench.doctor import page
    from loaderbench.doctor.diagnosis import changes, diagnose
    from loaderbench.doctor.observe import observe

    for path in (json_file, capture):
        check_writable(path)
    check_page_file(html)
    if bool(arguments) == bool(replay):
        raise UserError("give either a command, as in doctor -- python train.py, or --replay FILE")
    earlier = diagnose(*captures.load(before)) if before else None
    evidence, ending = captures.load(replay) if replay else observe(arguments, seconds)
    if capture:
        captures.save(capture, evidence, ending)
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
    if diagnosis.not_examined:
        terminal.say(out, "\n  ".join(["\nNot examined:", *diagnosis.not_examined]))
    compared = changes(earlier, diagnosis) if earlier else []
    if compared:
        terminal.say(out, "\n  ".join([f"\nCompared with {before}:", *compared]))
    timeline = list(map(asdict, evidence.sweeps))
    export(json_file, {**asdict(diagnosis), "timeline": timeline, "changes": compared})
    page.write(html, diagnosis, evidence)
    terminal.say(out, f"\n{diagnosis.verdict} Report: {html}\n{diagnosis.next_step}".rstrip())
    has_problem = any(finding.severity == "problem" for finding in diagnosis.findings)
    return 1 if has_problem or evidence.exit_code else 0
