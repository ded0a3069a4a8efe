"""This module lays out a plot in percent, so that it fits any screen and needs no script."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

COLOURS = ("#2f7ed8", "#e8710a", "#1e9e64", "#d6336c", "#8a63d2", "#b08900", "#0fa3b1", "#a0614a")
GREY = "#8a939d"
GOLDEN_ANGLE = 137.5
MOST_TICKS = 7
HEADROOM = 1.06


def colour(number: int) -> str:
    """Return a colour that no other number has."""
    if number < len(COLOURS):
        return COLOURS[number]
    return f"hsl({number * GOLDEN_ANGLE % 360:g} 55% {38 if number % 2 else 64}%)"


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    low: float
    high: float
    scale: Callable[[float], float] = float

    def percent(self, value: float) -> float:
        low, high = self.scale(self.low), self.scale(self.high)
        return round(100 * (self.scale(value) - low) / (high - low), 2)


def _short(value: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= unit:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"


def linear(title: str, values: Iterable[float]) -> Axis:
    """Return an axis from 0 with up to seven round ticks."""
    highest = HEADROOM * (max(values, default=0) or 1)
    power = 10 ** math.floor(math.log10(highest / 6))
    step = next(factor * power for factor in (1, 2, 5, 10) if 6 * factor * power >= highest)
    ticks = [step * n for n in range(int(highest / step) + 1)]
    return Axis(title, {tick: f"{tick:,g}" for tick in ticks}, 0, highest)


def logarithmic(title: str, values: Sequence[float]) -> Axis:
    """Return an axis around positive values, with as many round ticks as fit."""
    low, high = min(values) / 1.25, max(values) * 1.25
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1,)):
        ticks = [tick for n in powers for f in factors if low <= (tick := f * 10.0**n) <= high]
        if len(ticks) <= MOST_TICKS:
            break
    return Axis(title, {tick: _short(tick) for tick in ticks}, low, high, math.log)


def numbered(title: str, count: int) -> Axis:
    """Return an axis with a place for each number from 1 to `count`."""
    numbers = range(1, count + 1, math.ceil(count / (2 * MOST_TICKS)))
    return Axis(title, {number: str(number) for number in numbers}, 0.5, count + 0.5)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    text: str = ""
    """A point with a text gets a dot, and shows the text under the pointer."""
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    points: list[Point]
    style: Literal["dots", "rings", "line", "dotted"] = "line"


@dataclass(frozen=True)
class Plot:
    caption: str
    x: Axis
    y: Axis
    series: list[Series]
    marks: list[float] = field(default_factory=list)
    """A dashed line stands at each of these places along x."""
