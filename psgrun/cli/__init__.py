"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import click

import psgrun
from psgrun.cli import commands, regress
from psgrun.cli.exits import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(psgrun.__version__, prog_name="psgrun")
def main() -> None:
    """Run Portfolio Safeguard (PSG) problem files, and fit least-squares models.

    Exit status: 0 all is well; 1 some problem has no answer, or verify found a difference;
    2 bad input, or files cannot be written; 130 interrupted.
    """


main.add_command(commands.run)
main.add_command(commands.check)
main.add_command(commands.functions)
main.add_command(regress.regress)
main.add_command(regress.predict)
main.add_command(commands.verify)
main.add_command(commands.report)
