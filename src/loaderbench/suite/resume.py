"""This module keeps what `--resume` needs to know, beside the run's trials and with no paths."""

import json
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest, write_json
from loaderbench.suite import driver, grid
from loaderbench.suite.plan import Plan, run_name
from loaderbench.suite.request import Request
from loaderbench.suite.start import plans_for
from loaderbench.system import machine
from loaderbench.workloads import cache

FORMAT_VERSION = 1
NAME = "request.txt"
"""This file holds JSON, but asv takes every .json file among the results for one of its own."""
REMEMBERED = ("size", "overrides", "ram", "stamp", "reading")


def remember(plans: list[Plan], arguments: object) -> None:
    request = plans[0].request
    fields = {
        "format_version": FORMAT_VERSION,
        "started": datetime.now(timezone.utc).isoformat(timespec="microseconds"),
        "request": {name: getattr(request, name) for name in REMEMBERED},
        "own_data": _by_name(request.own_data),
        "comparisons": [plan.comparison.name for plan in plans],
        "arguments": digest(arguments),
    }
    write_json(driver.journal_path(plans[0]).with_name(NAME), fields)


def _by_name(own_data: dict[str, str]) -> dict[str, str]:
    return {workload: Path(folder).name for workload, folder in own_data.items()}


def _read(path: Path) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(path.read_bytes())
        if fields["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path}: its format is newer than this loaderbench reads")
        fields["request"] = Request(**fields["request"])
        if not {"started", "own_data", "comparisons", "arguments"} <= fields.keys():
            raise ValueError
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path}: it is damaged, so start a new run") from None
    return fields | {"path": path}


def recall(asked: Request, arguments: object | None) -> list[Plan] | None:
    """Return the plans of the last run into the same folder, or None if it had other arguments.

    If `asked` has the files of `--data`, they are used, as another machine's cache lacks them.
    """
    results = Path(asked.results)
    paths = sorted(results.glob(f"*/runs/*/{NAME}"), key=lambda path: path.parent.name)
    second = paths[-1].parent.name.partition("-")[0] if paths else ""
    newest = [_read(path) for path in paths if path.parent.name.startswith(second)]
    last = max(newest, key=lambda fields: str(fields["started"]), default=None)
    if not last or (arguments is not None and digest(arguments) != last["arguments"]):
        return None
    request = replace(last["request"], results=str(results))
    folder, here = last["path"].parent, machine.describe().name
    if (there := folder.parents[1].name) != here:
        raise UserError(f"{folder}: it ran on {there}, and this is {here}, so start a new run")
    if run_name(request) != folder.name:
        raise UserError(f"{results}: loaderbench or a library has changed, so start a new run")
    own_data = {workload: str(cache.root() / name) for workload, name in last["own_data"].items()}
    request = replace(request, own_data=asked.own_data or own_data)
    if asked.own_data:
        if _by_name(asked.own_data) != last["own_data"]:
            raise UserError(f"{results}: --data is not the last run's files, so start a new run")
    elif not all(cache.is_whole(Path(prepared)) for prepared in own_data.values()):
        raise UserError(f"{results}: to read your files again, repeat the command with --resume")
    return plans_for(request, [grid.comparison(name) for name in last["comparisons"]])
