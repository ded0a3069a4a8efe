"""This module tells the full loaderbench from `loaderbench-lite`, which has no suite."""

import importlib.util

from loaderbench.common.errors import UserError


def has_suite() -> bool:
    return importlib.util.find_spec("loaderbench.suite") is not None


def require_suite(feature: str) -> None:
    if not has_suite():
        raise UserError(
            f"{feature} is not part of loaderbench-lite, which has the kit, run FILE.py, doctor, "
            "tune and watch. Install the whole of loaderbench, best in an environment of its own: "
            "run `pip install .` in a clone of its repository."
        )
