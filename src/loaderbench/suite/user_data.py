"""This module looks into `--data` once, and prepares a folder of it for each workload.

From there on, the folder's manifest is the only description of the user's files.
"""

import codecs
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.kit.files.patch_axes import parse_patch
from loaderbench.kit.tables.top import DELIMITERS
from loaderbench.suite import grid, start
from loaderbench.suite.request import Request
from loaderbench.suite.screening import screened
from loaderbench.workloads import kinds, scan, userdata
from loaderbench.workloads.base import Workload


@dataclass
class UserFiles:
    """This class holds a user's files, how to read them, and the comparisons to run on them."""

    listing: scan.Listing
    options: ReadOptions
    comparisons: list[grid.Comparison]


def check_options(options: ReadOptions) -> None:
    if options.delimiter and options.delimiter not in DELIMITERS:
        raise UserError(f"--delimiter {options.delimiter}: choose from {', '.join(DELIMITERS)}")
    if options.decimal not in (None, ".", ","):
        raise UserError(f"--decimal {options.decimal}: it is either . or ,")
    try:
        "".encode(codecs.lookup(options.encoding or "utf-8").name)
    except (LookupError, UnicodeError):
        raise UserError(f"--encoding {options.encoding}: there is no such text encoding") from None


def _reading(workload: Workload) -> Workload:
    """Return the workload that reads a user's files for this one, which is mostly itself."""
    return workloads.get(workload.derived_from[0]) if workload.derived_from else workload


def look_into(data: Path, names: list[str], request: Request, options: ReadOptions) -> UserFiles:
    """List the files for the named comparisons, or for the one that suits them."""
    check_options(options)
    if len(request.overrides.get("items", [])) > 1:
        raise UserError("--set items takes one value with --data")
    if patch := request.one("patch", ""):
        options = replace(options, patch=parse_patch(patch))
    takers = {name: one for name, one in workloads.discover().items() if one.takes_data}
    named = start.choose(names, request.size) if names else []
    for comparison in named:
        if comparison.workload not in takers:
            raise UserError(f"{comparison.name} takes no --data: {', '.join(takers)} do")
    most: Counter[str] = Counter()
    for workload in [takers[one.workload] for one in named] or takers.values():
        items = max(variant.items[request.size] for variant in workload.variants.values())
        most |= Counter(_reading(workload).files_wanted(request.one("items", items)))
    listing = scan.look_into(data, most)
    return UserFiles(listing, options, named or [grid.comparison(kinds.workload_for(listing))])


def _prepared(workload: Workload, files: UserFiles, items: int) -> Path:
    if workload.derived_from:
        return workload.derived_from[1](_prepared(_reading(workload), files, items))
    if workload.prepare:
        return workload.prepare(files.listing, files.options, items)
    return screened(workload, userdata.prepare(workload, files.listing, files.options, items))


def prepare(files: UserFiles, request: Request) -> Request:
    """Return the request with a prepared folder for each workload."""
    folders: dict[str, str] = {}
    for comparison in files.comparisons:
        workload = workloads.get(comparison.workload)
        variant = workload.variants[comparison.grid(True)[0][1].variant]
        items = request.one("items", variant.items[request.size])
        if workload.name not in folders:
            folders[workload.name] = str(_prepared(workload, files, items))
    return replace(request, own_data=folders, reading=files.options.given())
