"""This module prints and writes the outcome of `loaderbench run --against REV`."""

import shlex
from dataclasses import asdict
from pathlib import Path

from loaderbench.cli.output import export
from loaderbench.gate.run import Gate
from loaderbench.report import change_table, terminal
from loaderbench.report.change_table import Line
from loaderbench.report.summary import Row
from loaderbench.supervisor.failures import without_paths
from loaderbench.system import machine


def _lines(gate: Gate) -> list[Line]:
    """Return a table line for each change, which is inconclusive until the change is settled."""
    return [
        Line(
            change,
            change.verdict(gate.threshold) if change.speed else "changed",
            change.regressed(gate.threshold),
        )
        if gate.is_settled(change)
        else Line(change, "inconclusive", False)
        for change in gate.changes()
    ]


def _details(gate: Gate, lines: list[Line]) -> list[str]:
    details = list(gate.notes)
    for output in gate.outputs.values():
        if output.result != "same":
            result = f"{output.result}, and accepted" if output.accepted else output.result
            details.append(f"{output.label}: {result}: {output.reason}")
        elif output.reason:
            details.append(f"{output.label}: {output.reason}")
    for line in lines:
        before = line.change.before.verdict
        if before.status != "ok" and gate.outputs[before.label].result != "not compared":
            details.append(f"{before.label} at {gate.revision}: {before.status}: {before.reason}")
    return [without_paths(detail) for detail in details]


def _failure(gate: Gate, lines: list[Line], limit: str) -> str:
    """Return the sentences that say why the gate has failed, or ''."""
    failed = [output for output in gate.outputs.values() if output.fails]
    labels = {output.label for output in failed}
    labels |= {line.change.after.case.label for line in lines if line.regressed}
    if not labels:
        return ""
    count = len({output.label for output in gate.outputs.values()})
    sentence = (
        f"Failed: {len(labels)} of {count} cases give other data, are broken, could not be "
        f"compared, or are slower or larger {limit}."
    )
    if names := dict.fromkeys(output.name for output in failed if output.result != "broken"):
        options = " ".join(f"--accept {shlex.quote(name)}" for name in names)
        sentence += f" If you mean that change of data or of functions, pass {options}."
    return sentence


def _open_question(gate: Gate, lines: list[Line], limit: str) -> str:
    """Return the sentences that say what the gate has left unsettled, or ''."""
    if not gate.has_compared_all:
        return "Unsettled: it stopped before every output was compared. Give it more --minutes."
    timed = {new.case.label for old, new in gate.pairs if old.is_sound and new.is_sound}
    settled = {line.change.after.case.label for line in lines if line.verdict != "inconclusive"}
    without_figure = {line.change.after.case.label for line in lines if not line.change.speed}
    if not (unsettled := timed - settled):
        return ""
    why = "One side has no figure." if unsettled <= without_figure else "Give it more --minutes."
    return f"Unsettled: {len(unsettled)} of {len(gate.pairs)} cases may be worse {limit}. {why}"


def _success(gate: Gate, limit: str) -> str:
    accepted = dict.fromkeys(output.name for output in gate.outputs.values() if output.accepted)
    exception = f", apart from what was accepted of {', '.join(accepted)}" if accepted else ""
    return (
        f"Passed: no case of {len(gate.pairs)} gives other data, or is slower or larger "
        f"{limit}{exception}."
    )


def _write_page(
    path: Path, gate: Gate, title: str, lines: list[Line], sentences: list[str], *, passed: bool
) -> None:
    from loaderbench.page.own_run import Fault, Report, Verdict

    *details, conclusion = sentences
    Report(
        title,
        [Verdict(conclusion, details, is_failure=not passed)],
        machine.measured(),
        machine.versions(),
        origin="Both sides were checked and timed in one run.",
        faults=[
            Fault(Row(new.case, [new.failure()], name=new.case.label), new.picture)
            for _, new in gate.pairs
            if not new.is_sound
        ],
        changes=[change_table.HEADINGS, *(line.cells for line in lines)],
    ).write(path)


def show(
    gate: Gate, json_file: Path | None, markdown: Path | None, html: Path | None, *, strict: bool
) -> int:
    """Print the verdict, write the files that were asked for, and return the exit code."""
    out, lines = terminal.console(), _lines(gate)
    limit = f"by more than {100 * gate.threshold:g}%"
    failure, open_question = _failure(gate, lines, limit), _open_question(gate, lines, limit)
    conclusion = f"{failure} {open_question}".strip() or _success(gate, limit)
    code = 0
    if failure:
        code = 1
    elif not gate.has_compared_all or (strict and open_question):
        code = 3
    name = gate.job.journals[0].header.comparison if gate.job.journals else "loaderbench"
    title = f"{name}: A is {gate.revision} ({gate.commit[:8]}), and B is the working tree"
    details = _details(gate, lines)
    fields = {
        "against": gate.commit,
        "settled": not open_question,
        "compared_all": gate.has_compared_all,
        "notes": gate.notes,
        "outputs": [
            asdict(output) | {"reason": without_paths(output.reason)}
            for output in gate.outputs.values()
        ],
        "rows": [line.fields(name) for line in lines],
    }
    export(json_file, fields)
    if markdown:
        with markdown.open("a", encoding="utf-8") as file:
            file.write(f"\n{change_table.markdown(title, lines, [*details, conclusion])}")
    if html:
        passed = not (code or open_question)
        _write_page(html, gate, title, lines, [*details, conclusion], passed=passed)
    terminal.say(out, f"\n{title}", "bold underline")
    out.print(change_table.grid(lines))
    for detail in details:
        terminal.say(out, detail, "yellow")
    style = "bold red" if code else "bold yellow" if open_question else "bold green"
    terminal.say(out, conclusion, style)
    return code
