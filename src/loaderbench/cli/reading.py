"""The options that say how to read the user's files, which `run` and `recipe` share."""

from typing import Annotated

import typer

Key = Annotated[str | None, typer.Option(help="Your files: the array to read in npz files.")]
Delimiter = Annotated[
    str | None, typer.Option(help="Your files: comma, semicolon, tab, pipe or space.")
]
Decimal = Annotated[str | None, typer.Option(help="Your files: the decimal mark, . or ,")]
Encoding = Annotated[str | None, typer.Option(help="Your files: the text encoding.")]
SkipRows = Annotated[int | None, typer.Option(min=0, help="Your files: lines above the numbers.")]
SkipFooter = Annotated[int | None, typer.Option(min=0, help="Your files: rows below the numbers.")]
Columns = Annotated[
    str | None, typer.Option(help="Your files: the columns to read, as x,y or 2,3.")
]
Whole = Annotated[bool, typer.Option("--whole", help="Your files: join all splits.")]
AllowRounding = Annotated[
    bool, typer.Option("--allow-rounding", help="Your files: accept what float32 loses.")
]
