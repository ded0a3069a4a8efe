"""This module runs a strategy on each of the user's files alone, to find those it gets wrong."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from loaderbench.contract import Settings, Unsupported
from loaderbench.trial import variants
from loaderbench.trial.channel import Channel
from loaderbench.trial.check import Checker
from loaderbench.trial.messages import Found, Order, Phase, ScreenTask
from loaderbench.workloads.base import Manifest


def run(order: Order, task: ScreenTask, channel: Channel) -> dict[str, Any]:
    folder, settings = Path(task.folder), Settings(batch_size=1)
    strategy, manifest = variants.namespace_of(task.module, task.variant), Manifest.load(folder)
    data, checker = manifest.data(folder, Path(order.scratch)), Checker(folder, manifest, settings)
    channel.send(Phase("check"))
    misread = {}
    for index, path in enumerate(data.paths):
        one = slice(index, index + 1)
        alone = replace(data, paths=[path], labels=data.labels[one], dialects=data.dialects[one])
        alone = replace(alone, traits=dict.fromkeys(manifest.traits_of_files[index], path))
        try:
            [(x, _, _)] = strategy["loader"](alone, settings)
            error = checker.error_of(x, index)
            if error > manifest.tolerance.overall:
                misread[path] = f"its values differ from the reference by {error:.3g} on average"
        except Unsupported as refusal:
            misread[path] = str(refusal).replace(f"{path}: this strategy", "it")
        except Exception as failure:
            misread[path] = f"it fails: {str(failure).removeprefix(f'{path}: ')}"
        channel.beat()
    channel.send(Found({"misread": misread}))
    return {}
