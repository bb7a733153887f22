"""The commands for regression on one table."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from psgrun.cli.printing import say, warn

_PATH = click.Path(path_type=Path, readable=False)


@click.command(context_settings={"show_default": True})
@click.argument("table", type=_PATH)
@click.option("--target", metavar="COLUMN", default="scenario_benchmark", help="What to predict.")
@click.option("--no-intercept", is_flag=True, help="Fit no constant term.")
@click.option("--drop-missing", is_flag=True, help="Leave out the rows with a missing cell.")
@click.option("--select", is_flag=True, help="Keep only the columns that help to predict.")
@click.option("--numtrials", default=15, help="With --select: trials in each phase.")
@click.option("--tolerance", default=1e-10, help="With --select: least relative coefficient.")
@click.option("--samplesize", default=0.55, help="With --select: share of rows that a trial fits.")
@click.option("--seed", default=0, help="With --select: fixes the random trials.")
@click.option("--save", metavar="MODEL", type=_PATH, help="Write the model to this JSON file.")
@click.option("--json", "json_", is_flag=True, help="Print one JSON object.")
def regress(
    table: Path,
    target: str,
    no_intercept: bool,
    drop_missing: bool,
    select: bool,
    save: Path | None,
    json_: bool,
    **options: Any,
) -> None:
    """Fit least squares to TABLE, with leave-one-out errors.

    A column scenario_probability gives the weights.
    """
    from psgrun.regression import files, report

    context = click.get_current_context()
    for name in options:
        if not select and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name} needs --select")
    model = files.fit_file(
        table, target, not no_intercept, options if select else None, save, drop_missing
    )
    for note in model.notes:
        warn(f"Note: {note}")
    say((report.as_json if json_ else report.as_table)(model).removesuffix("\n"))


@click.command()
@click.argument("model", type=_PATH)
@click.argument("table", type=_PATH)
def predict(model: Path, table: Path) -> None:
    """Print a saved MODEL's predictions for TABLE, as CSV.

    Columns are matched by name.
    """
    from psgrun.regression import files, load_model

    text, notes = files.predict_file(load_model(model), table)
    for note in notes:
        warn(f"Note: {note}")
    say(text.removesuffix("\n"))
