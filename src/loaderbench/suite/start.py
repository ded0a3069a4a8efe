"""This module turns the arguments of `loaderbench run` into checked plans, anew or to resume."""

import codecs
from dataclasses import replace
from pathlib import Path

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.patch_axes import parse_patch
from loaderbench.kit.tables.top import DELIMITERS
from loaderbench.suite import grid
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request
from loaderbench.suite.screening import screened
from loaderbench.supervisor import launch
from loaderbench.workloads import kinds, userdata
from loaderbench.workloads.base import Workload


def _prepared(workload: Workload, data: Path, options: ReadOptions, items: int) -> Path:
    if workload.prepared_as:
        data = _prepared(workloads.get(workload.prepared_as), data, options, items)
    if workload.prepare:
        return workload.prepare(data, options, items)
    return screened(workload, userdata.prepare(workload, data, options, items))


def choose(names: list[str], size: str, data: Path | None) -> list[grid.Comparison]:
    if names:
        return [grid.comparison(name) for name in dict.fromkeys(names)]
    if data is None:
        known = grid.comparisons().values()
        return [c for c in known if c.by_default and (c.in_quick or size != "quick")]
    return [grid.comparison(kinds.workload_for(data))]


def check_options(options: ReadOptions) -> None:
    if options.delimiter and options.delimiter not in DELIMITERS:
        raise UserError(f"--delimiter {options.delimiter}: choose from {', '.join(DELIMITERS)}")
    if options.decimal not in (None, ".", ","):
        raise UserError(f"--decimal {options.decimal}: it is either . or ,")
    try:
        "".encode(codecs.lookup(options.encoding or "utf-8").name)
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {options.encoding}: there is no such text encoding") from None


def with_user_data(
    request: Request, comparisons: list[grid.Comparison], data: Path, options: ReadOptions
) -> Request:
    check_options(options)
    if len(request.overrides.get("items", [])) > 1:
        raise UserError("--set items takes one value with --data")
    if patch := request.one("patch", ""):
        options = replace(options, patch=parse_patch(patch))
    takers = [name for name, one in workloads.discover().items() if one.takes_data]
    folders: dict[str, str] = {}
    for comparison in comparisons:
        workload = workloads.get(comparison.workload)
        if workload.name not in takers:
            raise UserError(f"{comparison.name} takes no --data: {', '.join(takers)} do")
        variant = workload.variants[comparison.grid(True)[0][1].variant]
        items = request.one("items", variant.items[request.size])
        if workload.name not in folders:
            folders[workload.name] = str(_prepared(workload, data, options, items))
    return replace(request, own_data=folders, reading=options.given())


def plans_for(request: Request, comparisons: list[grid.Comparison]) -> list[Plan]:
    for nodes in request.overrides.get("nodes", []):
        launch.require_meeting_place(nodes)
    plans = [Plan(comparison, request) for comparison in comparisons]
    known = sorted({name for plan in plans for name in plan.strategies})
    for name in request.overrides.get("strategy", []):
        if name not in known:
            raise UserError(f"--set strategy={name}: choose from {', '.join(known)}")
    return [plan for plan in plans if plan.cases]
