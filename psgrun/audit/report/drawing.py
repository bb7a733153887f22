"""What all charts share: their look, their panels, and their way into the page.

Each panel is a picture of its own, so that a narrow page can put them one below the other.
"""

import io
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from psgrun.common.sheet import typed
from psgrun.output.calls import Part
from psgrun.output.overview.section import Section, item_text, setting_text, shortened
from psgrun.output.rows import Setting

Item = TypeVar("Item")
Look = dict[str, Any]  # Matplotlib's options for a line
Key = tuple[str, Setting]  # a model, and one of its settings

# Okabe and Ito's colours, which colour-blind readers can tell apart, and two dark ones.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#3b3b3b")
INK = "#1f2328"
SAMPLES: dict[Part, Look] = {
    Part.IN_SAMPLE: {"color": COLOURS[0], "marker": "o"},
    Part.HELD_OUT: {"color": COLOURS[1], "marker": "s"},
}
SAMPLES_LEGEND = {"in-sample": SAMPLES[Part.IN_SAMPLE], "held-out": SAMPLES[Part.HELD_OUT]}

_WIDTH = 4.4  # inches
_USUAL_PANELS = 12  # of one kind, unless there are more models
_MOST_SETTINGS, _MOST_MODELS = 6, 100
_MOST_MARKERS = 40
_MOST_TICKS = 6

_STYLE = {
    "svg.fonttype": "none",  # text stays text, which can be searched and is escaped
    "svg.hashsalt": "psgrun",
    "text.parse_math": False,  # a name may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a9199",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8eaed",
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "lines.linewidth": 1.2,
}
_STYLE_LOCK = threading.Lock()  # Matplotlib has one set of settings for all threads


@dataclass(frozen=True)
class Chart:
    caption: str
    panels: Sequence[tuple[str, str]] = ()  # title and SVG; none if the caption says why
    legend: Mapping[str, Look] | None = None
    numbers: Sequence[Section] = ()  # those behind it


@contextmanager
def style() -> Iterator[None]:
    """Our look, whatever the user's settings. Glyphs that a font lacks are the browser's job."""
    warnings.filterwarnings(
        "ignore", "Glyph |Matplotlib currently", UserWarning, r"psgrun\.audit\."
    )
    with _STYLE_LOCK, matplotlib.style.context(["default", _STYLE]):
        yield


def new_panel(height: float = 2.5) -> Any:
    panel = Figure((_WIDTH, height), layout="constrained").subplots()
    panel.locator_params(axis="x", nbins=_MOST_TICKS - 1)
    return panel


def share(panels: Sequence[Any], axis: str) -> None:
    """Give all panels the range of the widest, along "x" or "y"."""
    limits = [limit for panel in panels for limit in getattr(panel, f"get_{axis}lim")()]
    for panel in panels:
        panel.set(**{f"{axis}lim": (min(limits), max(limits))})


def pictures(panels: Iterable[tuple[str, Any]]) -> list[tuple[str, str]]:
    return [(title, _svg(panel.figure)) for title, panel in panels]


def _svg(figure: Figure) -> str:
    """The figure as an element for HTML, which needs no prologue and no namespace addresses."""
    buffer = io.StringIO()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(buffer, format="svg", metadata=blank)
    opening, _, rest = buffer.getvalue().partition("<svg")[2].partition(">")
    opening = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening)
    return f'<svg role="img"{opening}>{rest}'


def look_of(number: int) -> Look:
    dashes, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": ("solid", "dashed", "dotted")[dashes % 3]}


def markers(count: int) -> Look:
    return {} if count <= _MOST_MARKERS else {"marker": None}


def every_model(keys: Iterable[Key], most: int = _MOST_SETTINGS) -> tuple[list[Key], str]:
    """Each model, with as many settings as there is room for; and a sentence if some are not."""
    models = defaultdict(list)
    for key in keys:
        models[key[0]].append(key)
    room = min(max(_USUAL_PANELS // max(len(models), 1), 1), most)
    chosen = [key for own in list(models.values())[:_MOST_MODELS] for key in spread(own, room)]
    count = sum(map(len, models.values()))
    return chosen, f" {len(chosen)} of the {count:,} settings are shown." * (len(chosen) < count)


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """All items, or else `most` of them at even steps from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), most))
    return [items[round(place)] for place in places]


def title_of(key: Key) -> str:
    model, setting = key
    return f"{model}: {setting_text(setting)}" if setting else model


def setting_axis(panel: Any, settings: Sequence[Setting]) -> np.ndarray:
    """Each setting's place on the x axis: a number that tells them all apart, or else its turn."""
    for name, _ in settings[0]:
        items = typed([dict(setting).get(name, "") for setting in settings])
        if not isinstance(items[0], str) and len(set(items)) == len(items):
            places = np.array(items, float)
            if places.min() > 0 and np.median(places) < places.max() / 8:
                panel.set_xscale("log")
                panel.xaxis.set_major_formatter("{x:g}")
                panel.xaxis.set_minor_formatter("")
            panel.set_xlabel(name)
            return places
    ticks = spread(range(len(settings)), _MOST_TICKS)
    texts = [[shortened(item_text(item) or "", 10) for _, item in settings[k][:4]] for k in ticks]
    panel.set_xticks(ticks, list(map("\n".join, texts)))
    panel.set_xlabel(shortened(", ".join(name for name, _ in settings[0][:4]), 50))
    return np.arange(len(settings))
