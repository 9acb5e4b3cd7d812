"""Timing an action, and printing small and large inputs side by side."""

import statistics
import time
from collections.abc import Callable

from shared.runtime.cli import print_table


def median_ms(action: Callable[[], object], times: int = 5) -> float:
    def once() -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    return round(1000 * statistics.median(once() for _ in range(times)), 1)


def print_side_by_side(runs: dict[str, dict[str, float]]) -> None:
    """Each run's figures, by the size of its input."""
    names = dict.fromkeys(name for figures in runs.values() for name in figures)
    print_table(
        ["ms", *runs], [[name, *(figures.get(name, "") for figures in runs.values())] for name in names], ""
    )
