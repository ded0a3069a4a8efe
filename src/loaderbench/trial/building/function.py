"""This module builds a loader by calling a function of the user's, and hands it to the trial."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.contract import Settings
from loaderbench.contract.settings import RULES, SETTINGS_BY_TORCHS_NAME
from loaderbench.kit.loading import seeds
from loaderbench.trial import overlay, ranks
from loaderbench.trial.building import loaders, sites
from loaderbench.trial.building.source import imported
from loaderbench.trial.building.survey import named_parameters
from loaderbench.trial.channel import Channel
from loaderbench.trial.loader_trial import LoaderTrial
from loaderbench.trial.messages import Found, FunctionTask, Order, Recording
from loaderbench.trial.recording import entropy


def _call(function: Callable[..., Any], arguments: dict[str, Any], settings: Settings) -> Any:
    """Call the user's function, whose parameters keep their defaults unless `--set` names them.

    A parameter without a default gets the setting of its name.
    """
    named = {}
    for parameter in named_parameters(function):
        name = SETTINGS_BY_TORCHS_NAME.get(parameter.name, parameter.name)
        if name in arguments:
            is_path = isinstance(parameter.default, os.PathLike)
            named[parameter.name] = Path(arguments[name]) if is_path else arguments[name]
        elif parameter.default is parameter.empty and name in RULES:
            named[parameter.name] = getattr(settings, name)
    return function(**named)


def run(order: Order, task: FunctionTask, channel: Channel) -> dict[str, Any]:
    trial = LoaderTrial(order, task, channel, {})
    if task.distributed:
        ranks.join_for_a_user()
    # A split that the file draws is the same in every trial. It differs by rank, as in training.
    seeds.seed_from(f"rank {ranks.number()}" if ranks.number() else "import")
    if isinstance(task.purpose, Recording):
        entropy.fix()
    if task.patched:
        overlay.on_import(*task.patched)
    if task.rewrites:
        sites.follow()
    module = imported(task.source, channel)
    function = getattr(module, task.function)
    code = getattr(function, "__code__", None)
    if code:  # a fault that has no line of its own is put down to the function
        trial.found["place"] = [code.co_filename, code.co_firstlineno]
        channel.send(Found(trial.found))

    def build() -> Any:
        made = _call(function, task.arguments, trial.settings)
        trial.found["is_dataset"] = loaders.is_dataset(made)
        if trial.found["is_dataset"]:
            is_stream = isinstance(made, IterableDataset)
            return trial.settings.dataloader(made, shuffle=not is_stream)
        if not hasattr(made, "__iter__"):
            kind = type(made).__name__
            raise TypeError(f"{task.function}() returned {kind}, not a Dataset or DataLoader")
        return made

    return trial.run(build, module)
