"""`loaderbench site` builds a static site from stored results, and can serve it."""

import argparse
import functools
from pathlib import Path

from loaderbench.cli.arguments import between
from loaderbench.cli.output import check_resolvable
from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--results",
        type=Path,
        metavar="DIR",
        help="The default is results, or else the shipped results.",
    )
    add(
        "--out",
        type=Path,
        default=Path("site"),
        metavar="DIR",
        help="Where to build it. The default is %(default)s.",
    )
    add("--serve", action="store_true", help="Serve it on this machine.")
    add(
        "--port",
        type=between(int, 0, 65535),
        default=8000,
        help="For --serve. The default is %(default)s.",
    )
    add(
        "--download",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="Let npm fetch, once, the scripts that asv's own pages need offline.",
    )


def command(results: Path | None, out: Path, serve: bool, port: int, download: bool) -> int:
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
    return 0
