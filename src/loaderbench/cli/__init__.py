"""The `loaderbench` command. Each subcommand imports what it needs only when it runs."""

import sys

import typer

from loaderbench.cli import advise, clean, compare, doctor, listing, run, site, tune, watch
from loaderbench.errors import UserError, describe
from loaderbench.report import terminal

WRAPS_A_COMMAND = {"allow_interspersed_args": False}

app = typer.Typer(
    help="Find out which PyTorch data pipeline is fastest and leanest on your machine.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("list")(listing.command)
app.command("run")(run.command)
app.command("watch", context_settings=WRAPS_A_COMMAND)(watch.command)
app.command("doctor", context_settings=WRAPS_A_COMMAND)(doctor.command)
app.command("tune")(tune.command)
app.command("advise")(advise.command)
app.command("compare")(compare.command)
app.command("site")(site.command)
app.command("validate")(compare.validate)
app.command("clean")(clean.command)


def main() -> None:
    try:
        app(prog_name="loaderbench")
    except (UserError, OSError) as error:
        terminal.say(terminal.console(stderr=True), f"loaderbench: {describe(error)}", "red")
        sys.exit(2)
