"""What `loaderbench run --against REV` prints and writes."""

from pathlib import Path

from loaderbench.cli.output import export
from loaderbench.own.gate import Gate
from loaderbench.report import change_table, terminal
from loaderbench.report.change_table import Line


def _lines(gate: Gate) -> list[Line]:
    """Nothing is called changed or unchanged before it is settled."""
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
    for line in lines:
        before, after = line.change.before.verdict, line.change.after.verdict
        if before.status != "ok":
            details.append(f"{before.label} at {gate.revision}: {before.status}: {before.reason}")
        if after.status != "ok":
            details.append(f"{after.label}: {after.status}: {after.reason}")
        elif after.remark:
            details.append(f"{after.label}: {after.remark}")
    return details


def _conclusion(gate: Gate, lines: list[Line], unsettled: int) -> str:
    worse, count = sum(line.regressed for line in lines), max(1, len(gate.pairs))
    limit = f"by more than {100 * gate.threshold:g}%"
    failed = f"Failed: {worse} of {count} cases are wrong, broken, or slower or larger {limit}."
    is_short_of_time = len(lines) < count or any(
        line.change.speed for line in lines if line.verdict == "inconclusive"
    )
    why = "Give it more --minutes." if is_short_of_time else "One side has no figure."
    still_open = f"Unsettled: {unsettled} of {count} cases may be worse {limit}. {why}"
    sentences = [failed] * bool(worse) + [still_open] * bool(unsettled)
    return (
        " ".join(sentences)
        or f"Passed: no case of {count} gives other data, or is slower or larger {limit}."
    )


def show(gate: Gate, json_file: Path | None, markdown: Path | None, *, strict: bool) -> int:
    """Returns the exit code."""
    out, lines = terminal.console(), _lines(gate)
    settled = sum(line.verdict != "inconclusive" for line in lines)
    unsettled = max(1, len(gate.pairs)) - settled
    name = gate.job.journals[0].header.comparison if gate.job.journals else "loaderbench"
    title = f"{name}: A is {gate.revision} ({gate.commit[:8]}), and B is the working tree"
    details, conclusion = _details(gate, lines), _conclusion(gate, lines, unsettled)
    fields = {"against": gate.commit, "settled": not unsettled, "notes": gate.notes}
    export(json_file, fields | {"rows": [line.fields(name) for line in lines]})
    if markdown:
        with markdown.open("a", encoding="utf-8") as file:
            file.write(f"\n{change_table.markdown(title, lines, [*details, conclusion])}")
    terminal.say(out, f"\n{title}", "bold underline")
    out.print(change_table.grid(lines))
    for detail in details:
        terminal.say(out, detail, "yellow")
    code = change_table.exit_code(lines, strict=strict) or (3 if strict and unsettled else 0)
    terminal.say(
        out, conclusion, "bold red" if code else "bold yellow" if unsettled else "bold green"
    )
    return code
