"""What all charts share: their look, their panels, and their way into the page."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from psgrun.output.calls import Part
from psgrun.output.rows import Setting
from psgrun.output.table import Sheet

Item = TypeVar("Item")

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
SAMPLES = {
    Part.IN_SAMPLE: {"label": "in-sample", "color": COLOURS[0], "marker": "o"},
    Part.HELD_OUT: {"label": "held-out", "color": COLOURS[1], "marker": "s"},
}
WIDTH = 10.0  # inches
MOST_PANELS = 6
MOST_CHARTS = 4  # of one kind

_STYLE = {
    "svg.fonttype": "none",  # text stays text, which can be searched and is escaped
    "svg.hashsalt": "psgrun",
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a9199",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "lines.linewidth": 1.4,
}


@dataclass(frozen=True)
class Chart:
    caption: str
    svg: str = ""  # empty if the caption says why there is no chart
    table: Sheet | None = None  # the numbers behind it


@contextmanager
def style() -> Iterator[None]:
    """Our look, whatever the user's settings. Glyphs that a font lacks are the browser's job."""
    warnings.filterwarnings(
        "ignore", "Glyph |Matplotlib currently", UserWarning, r"psgrun\.audit\."
    )
    with matplotlib.style.context(["default", _STYLE]):
        yield


def panels(count: int, height: float = 2.7, **sharing: bool) -> tuple[Figure, list[Any]]:
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure = Figure((WIDTH, height * down + 0.3), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    for panel in axes:
        panel.tick_params(labelbottom=True)
    return figure, axes[:count]


def legend(figure: Figure) -> None:
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if entries:
        figure.legend(entries.values(), entries, loc="outside upper right", ncols=3)


def svg(figure: Figure) -> str:
    """The figure as an element for HTML, which needs no prologue and no namespace addresses."""
    buffer = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=blank)
    opening, _, rest = buffer.getvalue().partition("<svg")[2].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    return f'<svg role="img"{opening}>{rest}'


def spread(items: Sequence[Item], most: int = MOST_PANELS) -> list[Item]:
    """All items, or else `most` of them at even steps from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most))
    return [items[round(place)] for place in places]


def share_shown(count: int) -> str:
    return f" {MOST_PANELS} of the {count:,} settings are shown." if count > MOST_PANELS else ""


def setting_text(setting: Setting) -> str:
    return short(", ".join(f"{name} = {item}" for name, item in setting), 44)


def short(text: str, most: int) -> str:
    """Cut in the middle, since long names tend to differ at their ends."""
    half = most // 2
    return text if len(text) <= most else f"{text[: half - 1]}\u2026{text[-half:]}"
