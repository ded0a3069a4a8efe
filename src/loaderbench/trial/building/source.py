"""This module imports a user's file, under the name by which spawned workers will look for it."""

import importlib
import os
import sys
from pathlib import Path
from types import ModuleType

from loaderbench.trial.channel import Channel
from loaderbench.trial.messages import Phase, Source


def imported(source: Source, channel: Channel) -> ModuleType:
    channel.send(Phase("your import"))
    sys.dont_write_bytecode = True  # the user's tree stays as it is
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    os.chdir(source.folder)
    path = Path(source.file)
    root, name = path.parent, path.stem
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, name = root.parent, f"{root.name}.{name}"
    sys.path[:0] = [str(root), source.folder]
    sys.path.append(str(path.parent))
    sys.argv = [source.file]
    if "." in path.stem:
        raise ImportError(f"{path.name} has a dot in its name, so Python cannot import it")
    module = importlib.import_module(name)
    if Path(getattr(module, "__file__", "") or "").resolve() != path.resolve():
        raise ImportError(f"{path.name} has the name of another module: rename it")
    return module
