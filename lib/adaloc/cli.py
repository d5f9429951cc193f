"""The `adaloc` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import sys

import typer

from adaloc.commands.check import check
from adaloc.commands.fetch import fetch
from adaloc.commands.localize import fit, predict
from adaloc.commands.run import notebooks, paper, run
from adaloc.errors import InputError

app = typer.Typer(
    help="Wi-Fi fingerprint indoor localization.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (run, check, fit, predict, fetch, paper, notebooks):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="adaloc")
    except (InputError, OSError) as error:
        sys.exit(f"adaloc: {error}")
