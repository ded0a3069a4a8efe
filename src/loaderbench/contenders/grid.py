"""This module turns `--set` into the cases of the user's functions."""

import ast
import itertools
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from loaderbench.common.errors import UserError
from loaderbench.contenders.functions import Function, unfilled
from loaderbench.contract import Settings, Unsupported
from loaderbench.contract.overrides import RUN_KEYS, TRUTHS, parse_overrides, split_assignment
from loaderbench.contract.settings import SETTINGS_BY_TORCHS_NAME
from loaderbench.stored.schema import Case
from loaderbench.supervisor import launch
from loaderbench.system import limits

OF_THE_LOADER = ("workers", "batch_size", "prefetch", "persistent", "pin", "start_method")
"""These settings reach a function that names them, and the DataLoader around a bare Dataset."""
OF_THE_TRIAL = (
    "device",
    "step_ms",
    "epochs",
    "freeze",
    "meter",
    "torch_threads",
    "allocator",
    "ranks",
)
"""These settings apply to every function."""
USUAL_BATCH_SIZE = 32


def _typed(text: str, default: Any) -> Any:
    """Read a value's text as Python would, unless the parameter's default is a string."""
    if isinstance(default, str):
        return text
    if isinstance(default, bool) and text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    with suppress(ValueError, SyntaxError, RecursionError):
        value = ast.literal_eval(text.capitalize() if text.isalpha() else text)
        if isinstance(value, int | None) or (isinstance(value, float) and math.isfinite(value)):
            return value
    return text


def _word(name: str, value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool | None) else str(value)
    return re.sub(r"\s", "%20", f"{name}={text}")


def run_options(assignments: list[str]) -> dict[str, Any]:
    """Return `repeats`, `seconds` and `timeout`, which are needed before any function is known."""
    own = [one for one in assignments if split_assignment(one)[0] in RUN_KEYS]
    return {name: values[0] for name, values in parse_overrides(own).items()}


@dataclass
class Grid:
    settings: dict[str, list[Any]]
    texts: dict[str, list[str]]
    """These are the values of the functions' other parameters, as they were typed."""
    functions: list[Function]

    @classmethod
    def of(cls, assignments: list[str], functions: list[Function]) -> "Grid":
        taken = {name for function in functions for name in function.parameters}
        ours, texts = [], dict[str, list[str]]()
        for assignment in assignments:
            name, values = split_assignment(assignment)
            name = SETTINGS_BY_TORCHS_NAME.get(name, name)
            if name in (*OF_THE_LOADER, *OF_THE_TRIAL) or (
                name == "strategy" and name not in taken
            ):
                ours.append(f"{name}={','.join(values)}")
            elif name in taken and values and name not in RUN_KEYS:
                texts.setdefault(name, []).extend(values)
            elif name not in RUN_KEYS:
                names = ", ".join(dict.fromkeys([*sorted(taken), *OF_THE_LOADER, *OF_THE_TRIAL]))
                raise UserError(f"--set {assignment}: write NAME=VALUE, with one of {names}")
        settings = parse_overrides(ours)
        for allocator in settings.get("allocator", []):
            try:
                launch.allocator_variables(allocator)
            except Unsupported as error:
                raise UserError(f"--set allocator={allocator}: {error}") from None
        if "ranks" in settings and "cuda" in settings.get("device", []):
            raise UserError("--set ranks: the ranks run on the CPU, so leave out device=cuda")
        known = [function.strategy for function in functions]
        chosen = settings.pop("strategy", known)
        for name in set(chosen) - set(known):
            raise UserError(f"--set strategy={name}: choose from {', '.join(known)}")
        functions = [
            replace(one, problem=one.problem or unfilled(one, set(texts)))
            for one in functions
            if one.strategy in chosen
        ]
        return cls(settings, texts, functions)

    def reaching(self, function: Function, *, is_dataset: bool) -> set[str]:
        return {*function.parameters, *OF_THE_TRIAL, *(OF_THE_LOADER if is_dataset else ())}

    def cases(self, function: Function, *, is_dataset: bool) -> list[Case]:
        reaching, usual = self.reaching(function, is_dataset=is_dataset), dict[str, Any]()
        for name, value in {
            "workers": limits.default_workers(),
            "batch_size": USUAL_BATCH_SIZE,
        }.items():
            own = function.parameters[name]["default"] if name in function.parameters else None
            if name in reaching:
                usual[name] = own if type(own) is int else value
        axes = {name: values for name, values in self.settings.items() if name in reaching}
        for name, texts in self.texts.items():
            if parameter := function.parameters.get(name):
                axes[name] = [_typed(text, parameter["default"]) for text in texts]
        cases = {}
        for values in itertools.product(*axes.values()):
            chosen = dict(zip(axes, values, strict=True))
            own_settings = usual | {n: value for n, value in chosen.items() if n in self.settings}
            settings = replace(Settings(freeze=False), **own_settings)
            shown = ({"workers": settings.workers} if "workers" in reaching else {}) | chosen
            label = " ".join([function.strategy, *itertools.starmap(_word, shown.items())])
            arguments = tuple(item for item in chosen.items() if item[0] in function.parameters)
            cases[label] = Case(function.strategy, settings, label, arguments, self.title(settings))
        return list(cases.values())

    def title(self, settings: Settings) -> str:
        """Return a table's title, which names the work that every function has in common."""
        step = f", {settings.step_ms:g} ms step" if settings.step_ms else ""
        ranks = f", {settings.ranks} ranks" if settings.ranks > 1 else ""
        return f"{settings.device}{step}{ranks}"
