"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import os
import sys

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
    if "numpy" not in sys.modules:
        # OpenBLAS's other threads would only spin, and Apple's Accelerate cannot be limited later.
        os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")


main.add_command(commands.run)
main.add_command(commands.check)
main.add_command(commands.functions)
main.add_command(regress.regress)
main.add_command(regress.predict)
main.add_command(commands.verify)
main.add_command(commands.report)
main.add_command(commands.pack)
