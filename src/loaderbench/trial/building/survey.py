"""This module lists the functions of a user's file, with their parameters."""

import importlib.metadata
import inspect
import json
import math
import os
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from loaderbench.trial.building.source import imported
from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import PREFIX, Found, Order, Parameter, SurveyTask


def named_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def _described(parameter: inspect.Parameter) -> Parameter:
    default = parameter.default
    plain = type(default) in (bool, int, str) or (type(default) is float and math.isfinite(default))
    shown = str(default) if isinstance(default, os.PathLike) else default if plain else None
    return {"name": parameter.name, "required": default is parameter.empty, "default": shown}


def _installed_copies() -> dict[str, str]:
    """Return the imported packages that pip copied from a folder, each with that folder.

    pip notes the folder from which it installed a package, and whether it only linked to it.
    """
    loaded = {getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values())}
    copies = {}
    for package in importlib.metadata.distributions():
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        is_copy = "dir_info" in origin and not origin["dir_info"].get("editable")
        if is_copy and any(str(file.locate()) in loaded for file in package.files or []):
            copies[package.metadata["Name"]] = url2pathname(urlsplit(origin["url"]).path)
    return copies


def run(order: Order, task: SurveyTask, channel: Channel) -> dict[str, Any]:
    if task.distributed:
        from loaderbench.trial import ranks  # which imports torch

        ranks.join_for_a_user()
    module = imported(task.source, channel)
    functions = {
        name: list(map(_described, named_parameters(value)))
        for name, value in list(vars(module).items())
        if (name.startswith(PREFIX) or name in task.names) and callable(value)
    }
    channel.send(Found({"functions": functions, "installed_copies": _installed_copies()}))
    return {}
