"""The geometry of the charts, in per cent of their frames, so that text keeps its size at any width."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from hub.cases.cycle_stats import Quantiles

_TICKS_S = (1, 2, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)
_LABELS = 5


@dataclass(frozen=True)
class Axis:
    """From zero to a round number of seconds."""

    step_s: int
    top_s: int

    @classmethod
    def covering(cls, seconds: Sequence[float | None]) -> "Axis":
        most = max(filter(None, seconds), default=1)
        step_s = next((each for each in _TICKS_S if 4 * each >= most), math.ceil(most / 4 / 86_400) * 86_400)
        return cls(step_s, step_s * math.ceil(most / step_s))

    def share(self, seconds: float | None) -> float:
        return round(100 * (seconds or 0) / self.top_s, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        unit_s, unit = next(
            each for each in ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s")) if self.step_s >= each[0]
        )
        return [
            (self.share(at), f"{at // unit_s} {unit}" if at else "0")
            for at in range(0, self.top_s + 1, self.step_s)
        ]


class Trend:
    """A median and a 95th percentile over time."""

    def __init__(self, labels: list[str], spreads: list[Quantiles]) -> None:
        self.axis = Axis.covering([spread.p95 for spread in spreads])
        self.width = round(100 / len(labels), 3)
        self.slices = [
            (round((at + 0.5) * self.width, 2), label, spread)
            for at, (label, spread) in enumerate(zip(labels, spreads, strict=True))
        ]
        every = math.ceil(len(labels) / _LABELS)
        self.labels = [(x, label) for x, label, _ in self.slices[every // 2 :: every]]

    def y(self, seconds: float | None) -> float:
        return round(100 - self.axis.share(seconds), 2)

    def path(self, measure: str) -> str:
        """It breaks where a slice has no case."""
        runs = (run for has_cases, run in groupby(self.slices, lambda each: each[2].cases > 0) if has_cases)
        return " ".join(
            "M" + " L".join(f"{x},{self.y(getattr(spread, measure))}" for x, _, spread in run) for run in runs
        )
