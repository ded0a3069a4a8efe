"""Several of the suite's commands share these options."""

from pathlib import Path
from typing import Annotated

import typer

JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the outcome here as JSON too.")
]
Results = Annotated[Path, typer.Option(metavar="DIR", help="The folder of stored results.")]
