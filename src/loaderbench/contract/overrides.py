"""This module parses what `--size` and `--set` ask for."""

from dataclasses import dataclass
from typing import Any, get_args, get_type_hints

from loaderbench.common.errors import UserError
from loaderbench.contract.settings import RULES, Rules, Settings
from loaderbench.kit.files.patch_axes import parse_patch


@dataclass(frozen=True)
class Size:
    repeats: int
    least_seconds: float
    timeout: float


SIZES = {"quick": Size(1, 1, 60), "standard": Size(4, 2.5, 120), "full": Size(5, 10, 1800)}
RUN_KEYS = {
    "repeats": (int, Rules("Trials of each case.")),
    "seconds": (float, Rules("The least timed seconds of a trial.", may_be_zero=True)),
    "timeout": (float, Rules("Seconds without a batch after which a case counts as hung.")),
}
"""`--set` takes these keys beside `strategy` and the fields of Settings. Each has one value."""
SET_KEYS: dict[str, tuple[Any, Rules]] = {
    "strategy": (str, Rules("Names from `loaderbench list`.")),
    **{name: (kind, RULES[name]) for name, kind in get_type_hints(Settings).items()},
    **RUN_KEYS,
}
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "off", "0"], False
)


def _number(text: str, whole: bool, rules: Rules) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None
    if not (0 < value <= rules.most or (value == 0 and rules.may_be_zero)):
        least = "at least 0" if rules.may_be_zero else "above 0"
        raise ValueError(f"it must be {least}, and at most {rules.most:,}")
    if whole and not value.is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(value) if whole else value


def _value(key: str, text: str) -> Any:
    kind, rules = SET_KEYS[key]
    if kind in (int, float, float | None):
        return _number(text, kind is int, rules)
    if key == "patch":
        return "x".join(map(str, parse_patch(text)))
    if kind is bool and text.lower() not in TRUTHS:
        raise ValueError("it is either true or false")
    if get_args(kind) and text not in get_args(kind):
        raise ValueError(f"choose from {', '.join(get_args(kind))}")
    return TRUTHS[text.lower()] if kind is bool else text


def split_assignment(assignment: str) -> tuple[str, list[str]]:
    """Split an assignment such as `workers=0,2,4` into its name and its values."""
    key, _, text = assignment.partition("=")
    return key.strip().replace("-", "_"), [part.strip() for part in text.split(",") if text]


def parse_overrides(assignments: list[str]) -> dict[str, list[Any]]:
    overrides: dict[str, list[Any]] = {}
    for assignment in assignments:
        key, texts = split_assignment(assignment)
        if key not in SET_KEYS or not texts:
            names = ", ".join(SET_KEYS)
            raise UserError(f"--set {assignment}: write NAME=VALUE, with one of {names}")
        try:
            overrides.setdefault(key, []).extend(_value(key, text) for text in texts)
        except ValueError as error:
            raise UserError(f"--set {assignment}: {error}") from None
        if key in RUN_KEYS and len(overrides[key]) > 1:
            raise UserError(f"--set {assignment}: {key} takes one value")
        if key == "patch" and len(overrides[key]) > 1:
            raise UserError(f"--set {assignment}: give one patch, with its sides like 64x64x64")
    return overrides
