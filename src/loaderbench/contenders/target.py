"""This module finds what to tune: the loader that a function returns, or that a script builds."""

import ast
import os
import shlex
import shutil
from pathlib import Path

from loaderbench.common.errors import UserError
from loaderbench.common.launchers import launcher_of
from loaderbench.contenders import torchrun
from loaderbench.trial.messages import FunctionTask, ScriptTask, Source


def _locate(target: str) -> tuple[Path, str]:
    file, _, factory = target.rpartition(":")
    if not file.endswith(".py") or not factory.isidentifier():
        raise UserError(f"{target}: write it as FILE.py:FACTORY, or as -- python train.py")
    try:
        ast.parse(Path(file).read_bytes())
    except SyntaxError as error:
        raise UserError(f"{file}, line {error.lineno}: {error.msg}") from None
    except ValueError as error:  # Python 3.10 and 3.11 raise it for a null byte
        raise UserError(f"{file}: {error}") from None
    return Path(file).absolute(), factory


def task_of(words: list[str], loader: int | None) -> FunctionTask | ScriptTask:
    """Return the task for `tune`'s arguments. One word names a factory, unless it is a program."""
    if len(words) == 1 and (":" in words[0] or not shutil.which(words[0])):
        if loader:
            raise UserError("--loader chooses among a script's loaders: tune -- python train.py")
        file, factory = _locate(words[0])
        return FunctionTask(Source(str(file), os.getcwd()), factory)
    if not shutil.which(words[0]):
        raise UserError(f"{words[0]}: no such program. Write it like: tune -- python train.py")
    if job := torchrun.job_of(words):
        return ScriptTask(job.one_rank, loader)
    if launcher := launcher_of(words):
        raise UserError(f"tune measures one rank: give it the script without {launcher}")
    return ScriptTask(words, loader)


def describe(task: FunctionTask | ScriptTask) -> str:
    if isinstance(task, ScriptTask):
        return shlex.join(task.command)
    return f"{task.source.file}: {task.function}()"
