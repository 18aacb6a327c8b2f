"""Repeated measurements, their ratios, and whether each target holds."""
import statistics
from dataclasses import dataclass
from typing import Callable, Iterable, Optional, Union


class Series:
    """One value a round. Arithmetic pairs the rounds, so that the machine's drift cancels."""

    def __init__(self, values: Iterable[float]) -> None:
        self.values = list(values)
        self.median = statistics.median(self.values)

    def paired(self, other: Union["Series", float]) -> Iterable[tuple[float, float]]:
        others = other.values if isinstance(other, Series) else [other] * len(self.values)
        return zip(self.values, others)

    def __sub__(self, other: Union["Series", float]) -> "Series":
        return Series(left - right for left, right in self.paired(other))

    def __mul__(self, factor: float) -> "Series":
        return Series(value * factor for value in self.values)

    def __truediv__(self, other: Union["Series", float]) -> "Series":
        return Series(left / right for left, right in self.paired(other))


def geometric_mean(many: list[Series]) -> Series:
    return Series(map(statistics.geometric_mean, zip(*(series.values for series in many))))


def in_turn(rounds: int, *measures: Callable[[], float]) -> list[Series]:
    """Takes each measure once a round, and gives a Series for each."""
    taken = [[measure() for measure in measures] for _ in range(rounds)]
    return [Series(column) for column in zip(*taken)]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass
class Report:
    held: int = 0
    missed: tuple[str, ...] = ()
    part: str = ""

    def show(self, what: str, figure: Union[Series, float], unit: str = "",
             at_least: Optional[float] = None, at_most: Optional[float] = None) -> None:
        """Prints the median and the range of the rounds. A target is judged on the median."""
        series = figure if isinstance(figure, Series) else Series([figure])
        spread = ""
        if len(series.values) > 1:
            spread = f"[{number(min(series.values))} .. {number(max(series.values))}]"
        line = f"  {what:<62} {number(series.median):>8} {unit:<4} {spread:<20}"
        bounds = [f"{sign} {bound:g}" for sign, bound in ((">=", at_least), ("<=", at_most))
                  if bound is not None]
        if bounds:
            holds = ((at_least is None or series.median >= at_least)
                     and (at_most is None or series.median <= at_most))
            line += f" target {', '.join(bounds)}: {'holds' if holds else 'MISSED'}"
            self.held += holds
            self.missed += () if holds else (f"{self.part}: {what}",)
        print(line.rstrip(), flush=True)
