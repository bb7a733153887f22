"""What column selection allows. The checker needs this too, and should not load the regressions."""

from collections.abc import Callable
from typing import Any

MOST_TRIALS = 10_000
REAL_OPTIONS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "tolerance": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
    "samplesize": (lambda value: 0 < value < 1, "above 0 and below 1"),
}
