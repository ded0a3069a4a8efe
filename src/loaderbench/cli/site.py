"""`loaderbench site` builds a static site from stored results, and can serve it."""

import functools
from pathlib import Path
from typing import Annotated

import typer

from loaderbench.cli.output import check_resolvable
from loaderbench.report import terminal


def command(
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="[default: results, or else the shipped results]"),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to build it.")] = Path("site"),
    serve: Annotated[bool, typer.Option("--serve", help="Serve it on this machine.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --serve.")] = 8000,
    download: Annotated[
        bool,
        typer.Option(help="Let npm fetch, once, the scripts that asv's own pages need offline."),
    ] = True,
) -> None:
    """Build a static site from stored results."""
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    from loaderbench.report import views
    from loaderbench.site.build import build

    check_resolvable(out)
    if results is None:
        results = Path("results") if Path("results").is_dir() else views.shipped_results()
    console = terminal.console()
    for warning in build(results, out, download=download):
        terminal.say(terminal.console(stderr=True), warning, "yellow")
    terminal.say(console, f"Built {out / 'index.html'}")
    if serve:
        handler = functools.partial(SimpleHTTPRequestHandler, directory=str(out))
        with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
            terminal.say(console, f"Serving http://127.0.0.1:{server.server_port}/ until Ctrl-C")
            server.serve_forever()
