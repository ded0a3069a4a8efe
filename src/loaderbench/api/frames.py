"""This module does the work behind `loaderbench.run` and `loaderbench.read_results`."""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loaderbench.common.edition import require_suite
from loaderbench.common.errors import UserError
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.report import rows, views

if TYPE_CHECKING:
    import pandas as pd

ERROR_PREFIX = "loaderbench: "


def _frame(found: Iterable[dict[str, Any]], **attributes: Any) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(map(rows.flattened, found))
    frame.attrs.update(attributes)
    return frame


def _listed(value: Any) -> str:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return ",".join(map(str, values))


def _option(name: str, value: Any) -> str:
    return f"--{name.replace('_', '-')}{'' if value is True else f'={_listed(value)}'}"


def _run_command(arguments: list[str]) -> None:
    """Run `loaderbench run` in a new process, as this one may hold torch, threads or a GPU."""
    command = [sys.executable, "-m", "loaderbench", "run", *arguments]
    pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, errors="replace", **pipes) as process:
        assert process.stderr
        try:
            message = ""
            for line in process.stderr:
                if message or line.startswith((ERROR_PREFIX, "Traceback")):
                    message += line.removeprefix(ERROR_PREFIX)
                else:
                    sys.stderr.write(line)  # a notebook shows only what Python itself writes
            process.wait()
        finally:
            process.terminate()  # after an interrupt. Finished trials are stored.
    has_rows = process.returncode == 1 and not message  # they say why no function works
    if process.returncode and not has_rows:
        raise UserError(message.strip() or f"the run ended with exit code {process.returncode}")


def frame_of_run(
    comparisons: Sequence[str | os.PathLike[str]],
    options: dict[str, Any],
    tolerance: dict[str, float],
    settings: dict[str, Any],
) -> "pd.DataFrame":
    if not importlib.util.find_spec("pandas"):
        raise UserError("loaderbench.run returns a DataFrame: pip install pandas")
    if not any(".py" in os.fspath(name) for name in comparisons):  # there, they are parameters
        options |= {name: settings.pop(name) for name in vars(ReadOptions()) if name in settings}
    arguments = [
        _option(name, value)
        for name, value in options.items()
        if value is not None and value is not False
    ]
    arguments += [f"--tolerance={name}={most}" for name, most in tolerance.items()]
    arguments += [f"--set={name}={_listed(value)}" for name, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outcome.json")
        _run_command([*arguments, f"--json={path}", "--", *map(str, comparisons)])
        outcome = json.loads(path.read_text(encoding="utf-8"))
    for warning in outcome["warnings"]:
        warnings.warn(warning, stacklevel=3)
    return _frame(outcome.pop("rows"), **outcome)


def frame_of_folder(folder: str | os.PathLike[str] | None) -> "pd.DataFrame":
    require_suite("loaderbench.read_results")
    journals, skipped = views.load(views.shipped_results() if folder is None else Path(folder))
    for problem in skipped:
        warnings.warn(f"Skipped and left as it is: {problem}", stacklevel=3)
    return _frame(rows.of_journals(journals))
