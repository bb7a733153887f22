"""The commands for problem files and their results."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

import psgrun
from psgrun.cli.exits import BAD_INPUT, UNSOLVED
from psgrun.cli.printing import progress_bar, say, showing_log, warn, warn_briefly
from psgrun.common.errors import InputError
from psgrun.common.wording import counted

if TYPE_CHECKING:
    from psgrun.plan import Plan
    from psgrun.study import Study

Checked = TypeVar("Checked")

# Paths are not checked here: whatever opens one says what is wrong with it.
_PATH = click.Path(path_type=Path, readable=False)
_files = click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_PATH)
_folder = click.argument("folder", metavar="DIR", type=_PATH)
_data = click.option(
    "--data",
    metavar="DIR",
    type=_PATH,
    help="A folder or an .RData file, searched before the statement's own.",
)
_solver = click.option(
    "--solver", metavar="NAME", help="Send every program to this solver of cvxpy's, such as MOSEK."
)


@click.command()
@_files
@_data
@click.option(
    "--out",
    metavar="DIR",
    default="results/{name}",
    show_default=True,
    help="Folder for the results. {name} is the file's stem, and is needed with several files.",
)
@click.option(
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="Problems to solve at once. By default all cores, once that saves time.",
)
@click.option("--resume", is_flag=True, help="Keep what an earlier run finished, if unchanged.")
@click.option("--cluster", metavar="ADDRESS", help="Solve on the Dask cluster at this address.")
@_solver
@click.option("--verbose", is_flag=True, help="Log each strategy, solver call and verdict.")
@click.option("--quiet", is_flag=True, help="Print only errors and what failed.")
def run(
    files: Sequence[Path],
    data: Path | None,
    out: str,
    jobs: int | None,
    resume: bool,
    cluster: str | None,
    solver: str | None,
    verbose: bool,
    quiet: bool,
) -> None:
    """Solve problem files and write their results."""
    folders = _folders_for(files, out)
    _load_for_solving()
    from psgrun.output.folder.survey import survey

    if verbose:
        click.get_current_context().with_resource(showing_log())
    plans = _check_all(files, lambda file: _plan_for(file, data, solver))
    inputs = [path for plan in plans for path in plan.input_files]
    for plan, folder in zip(plans[1:], folders[1:], strict=True):
        survey(plan, folder, resume, inputs)  # a later file's refusal comes before any writing
    options = {"jobs": jobs, "resume": resume, "cluster": cluster, "solver": solver}
    succeeded = True
    for file, plan, folder in zip(files, plans, folders, strict=True):
        try:
            with progress_bar(file.name, quiet or verbose) as progress:
                study = psgrun.run(plan, out=folder, progress=progress, protect=inputs, **options)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("(finished problems are kept, and --resume continues)")
            raise
        _print_study(study, folder, f"{file}\n" if len(files) > 1 else "", quiet)
        succeeded &= study.succeeded
    click.get_current_context().exit(0 if succeeded else UNSOLVED)


@click.command()
@_files
@_data
@_solver
@click.option(
    "--syntax-only", is_flag=True, help="Check syntax, names and argument counts; read no data."
)
def check(files: Sequence[Path], data: Path | None, solver: str | None, syntax_only: bool) -> None:
    """Check problem files and their data, solving nothing."""
    _load_for_solving()
    from psgrun.checking import check_syntax
    from psgrun.plan import text_and_home

    def check_one(file: Path) -> None:
        if syntax_only:
            count = check_syntax(text_and_home(file)[0], str(file))
        else:
            plan = _plan_for(file, data, solver)
            _print_notes(plan.notes, ((p.name, p.notes) for p in plan.problems))
            count = len(plan.problems)
        say(f"{file}: ok, {counted(count, 'problem')}")

    _check_all(files, check_one)


@click.command()
@click.argument("name", required=False)
def functions(name: str | None) -> None:
    """List the language's functions, or describe one."""
    from psgrun.functions.reference import describe, listing

    say((describe(name) if name else listing()).rstrip("\n"))


@click.command()
@_folder
@_data
def verify(folder: Path, data: Path | None) -> None:
    """Recheck a result folder from its inputs, without a solver."""
    _load_for_solving()
    found = psgrun.verify(folder, data)
    _print_notes(found.notes, ())
    if not found.ok:
        warn_briefly(found.differences, "differences")
        say(f"{folder}: {counted(len(found.differences), 'difference')}")
        click.get_current_context().exit(UNSOLVED)
    counts = {"problem": found.problems, "file": found.files, "input": found.inputs}
    say(f"{folder}: verified {', '.join(counted(n, noun) for noun, n in counts.items())}")


@click.command()
@_folder
@_data
def report(folder: Path, data: Path | None) -> None:
    """Write a page of tables and charts, DIR/report.html."""
    _load_for_solving()
    say(str(psgrun.report(folder, data)))


@click.command()
@_folder
@_data
@click.option("--out", metavar="FILE", type=_PATH, help="The zip to write. By default DIR.zip.")
def pack(folder: Path, data: Path | None, out: Path | None) -> None:
    """Put a study, its report and its inputs into one zip."""
    _load_for_solving()
    say(str(psgrun.pack(folder, data, out)))


def _load_for_solving() -> None:
    """Import the libraries at less cost than they would have if left to themselves."""
    if "numpy" in sys.modules:
        return
    gc.disable()  # modules make no garbage, and need not be searched for any later
    try:
        import psgrun.study  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def _plan_for(file: Path, data: Path | None, solver: str | None) -> Plan:
    from psgrun.study import for_solver

    return for_solver(psgrun.check(file, data), solver)


def _folders_for(files: Sequence[Path], out: str) -> list[Path]:
    if not out:
        raise InputError("--out is empty", hint="For the current folder, write --out .")
    if len(files) > 1 and "{name}" not in out:
        message = "with several files, --out must contain {name}"
        raise InputError(message, hint=f"For example: --out '{Path(out, '{name}')}'")
    folders = [Path(out.replace("{name}", file.stem)) for file in files]
    users: dict[str, Path] = {}
    for file, folder in zip(files, folders, strict=True):
        place = os.path.realpath(folder).lower()
        if place in users:
            message = f"{users[place]} and {file} would both write into {folder}"
            raise InputError(message, hint="Rename one, or run them one by one.")
        users[place] = file
    return folders


def _check_all(files: Sequence[Path], check_one: Callable[[Path], Checked]) -> list[Checked]:
    """Report each file's fault, and go on only if there is none."""
    checked = []
    for file in files:
        try:
            checked.append(check_one(file))
        except InputError as error:
            warn(str(error))
    if len(checked) < len(files):
        click.get_current_context().exit(BAD_INPUT)
    return checked


def _print_study(study: Study, folder: Path, title: str, quiet: bool) -> None:
    from psgrun.output.overview.problems import gathered, tally

    if not quiet:
        say(title + repr(study) + "\n" * bool(title))
    told = [result for result in study if not quiet or not result.status.succeeded]
    _print_notes(() if quiet else study.notes, ((result.name, result.notes) for result in told))
    conflicts = gathered((result.name, result.conflicts) for result in study)
    warn_briefly((f"Conflict: {text} [{names}]" for names, text in conflicts), "conflicts")
    if not quiet:
        kept = f" ({counted(study.resumed, 'problem')} kept)" if study.resumed else ""
        warn(f"Results are in {folder}{kept}")
    elif not study.succeeded:
        warn(f"{folder}: {tally(study.rows)}")


def _print_notes(general: Sequence[str], notes: Iterable[tuple[str, Sequence[str]]]) -> None:
    from psgrun.output.overview.problems import gathered

    lines = [f"Note: {text}" for text in general]
    lines += [f"Note: {text} [{names}]" for names, text in gathered(notes) if text not in general]
    warn_briefly(lines, "notes")
