"""This module finds the functions that `loaderbench run FILE.py[:FUNCTION]...` names."""

import os
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.contract import Settings
from loaderbench.contract.settings import RULES, SETTINGS_BY_TORCHS_NAME
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.trial.messages import PREFIX, Parameter, Source, SurveyTask

TARGET = re.compile(r"(?P<file>[^-].*\.py)(?::(?P<name>[^/\\:]*))?", re.DOTALL)


@dataclass(frozen=True)
class Function:
    strategy: str
    name: str
    source: Source
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """These are the function's parameters, by the name that `--set` has for each."""
    problem: str = ""
    """This says why the function cannot be called at all, or is empty."""
    distributed: bool = False
    """If this is true, the function is imported and called in a process group."""

    @property
    def target(self) -> str:
        file = os.path.relpath(self.source.file, self.source.folder)
        return f"{file}:{self.name}" if self.name else file


def parse(targets: list[str]) -> list[tuple[Path, str]]:
    """Return each file, which is readable, with the name of its function or none."""
    wanted: list[tuple[Path, str]] = []
    for target in targets:
        if not (match := TARGET.fullmatch(target)):
            raise UserError(
                f"{target}: write it as FILE.py or FILE.py:FUNCTION. Your own functions and the "
                "suite's comparisons cannot share a run."
            )
        with open(match["file"], "rb"):
            wanted.append((Path(match["file"]).resolve(), match["name"] or ""))
    return wanted


def survey(source: Source, names: list[str], bounds: Bounds, *, distributed: bool = False) -> Trial:
    task = SurveyTask(source, names, distributed)
    return run_trial(Case("", Settings(), "import"), task, 0, bounds)


def _function(name: str, source: Source, surveyed: Trial) -> Function:
    file = Path(source.file)
    function = Function(name.removeprefix(PREFIX) or name or file.stem, name, source)
    if surveyed.status != "ok":
        return replace(function, problem=f"{file.name} does not import: {surveyed.reason}")
    listed = surveyed.found["functions"][name]
    parameters = {SETTINGS_BY_TORCHS_NAME.get(one["name"], one["name"]): one for one in listed}
    return replace(function, parameters=parameters)


def unfilled(function: Function, given: set[str]) -> str:
    """Return a sentence on a parameter for which there is no value, or ''."""
    for name, parameter in function.parameters.items():
        if parameter["required"] and name not in RULES and name not in given:
            return f"{function.target} needs `{name}`: give it a default, or --set {name}=VALUE"
    return ""


def _in_place(file: str) -> Source:
    return Source(file, os.getcwd())


def find(
    targets: list[str],
    bounds: Bounds,
    source_of: Callable[[str], Source] = _in_place,
    *,
    distributed: bool = False,
) -> tuple[list[Function], dict[str, str]]:
    """Return the functions, and the packages that they import and that pip has copied."""
    wanted = [(str(file), name) for file, name in parse(targets)]
    functions, copies = [], dict[str, str]()
    surveys: dict[str, Trial] = {}
    for file, name in wanted:
        source = source_of(file)
        if file not in surveys:
            surveys[file] = survey(
                source, [n for f, n in wanted if f == file], bounds, distributed=distributed
            )
        names, found = [name], surveys[file].found
        if surveys[file].status == "ok":
            copies |= found["installed_copies"]
            bare = [one for one in found["functions"] if one.startswith(PREFIX)]
            names = [name] if name else bare
            if not names or names[0] not in found["functions"]:
                missing = name or f"whose name starts with {PREFIX}. Name one as FILE.py:FUNCTION"
                raise UserError(f"{os.path.relpath(file)}: it has no function {missing}")
        functions += [
            replace(_function(one, source, surveys[file]), distributed=distributed) for one in names
        ]
    if all(function.problem for function in functions):
        raise UserError("\n".join(dict.fromkeys(function.problem for function in functions)))
    return _named_apart(list({one.target: one for one in functions}.values())), copies


def _named_apart(functions: list[Function]) -> list[Function]:
    """Add the file to each name that functions share, as `old.py:make` and `new.py:make` do."""
    counts = Counter(function.strategy for function in functions)
    return [
        replace(one, strategy=one.target.replace(".py:", ".").replace(" ", "_"))
        if counts[one.strategy] > 1
        else one
        for one in functions
    ]
