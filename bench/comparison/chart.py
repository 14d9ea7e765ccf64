"""SVG: the speed-up at each size, on one host and over TCP."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from .jobs import Failure
from .results import GROUP, OWN, Results, Row, size_text

PANELS = {"host": "One host", "tcp": "TCP on loopback"}
SERIES = {
    OWN: ("the caller's own memory", "#0969da"),
    GROUP: ("c10d_group_alloc memory", "#bc4c00"),
}
INK, FAINT, GRID = "#1f2328", "#59636e", "#e4e8ec"
PANEL_WIDTH, MARGIN, HEIGHT, TOP, BOTTOM = 460, 50, 420, 110, 350


def text(
    x: float, y: float, words: str, colour: str = FAINT, anchor: str = "middle", size: int = 12
) -> str:
    style = f'fill="{colour}" text-anchor="{anchor}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def points(places: list[tuple[float, float]]) -> str:
    return 'points="' + " ".join(f"{x:.1f},{y:.1f}" for x, y in places) + '"'


def line(places: list[tuple[float, float]], colour: str, width: float = 1) -> str:
    return f'<polyline {points(places)} fill="none" stroke="{colour}" stroke-width="{width}"/>'


@dataclass(frozen=True)
class Panel:
    rows: list[Row]
    left: float
    powers: range  # of two, on the logarithmic axis

    def x(self, index: int) -> float:
        return self.left + (PANEL_WIDTH - MARGIN) * (index + 0.5) / len(self.rows)

    def y(self, speed_up: float) -> float:
        share = (math.log2(speed_up) - self.powers[0]) / (len(self.powers) - 1)
        return BOTTOM - share * (BOTTOM - TOP)

    def axes(self, title: str) -> Iterator[str]:
        right = self.left + PANEL_WIDTH - MARGIN
        yield text(self.left, TOP - 16, title, INK, "start", 14)
        for power in self.powers:
            y = self.y(2**power)
            yield line([(self.left, y), (right, y)], GRID if power else FAINT)
            yield text(self.left - 8, y + 4, f"{2**power:g}×", anchor="end")
        yield text(right, self.y(1) + 14, "fastest peer", anchor="end", size=11)
        for index, row in enumerate(self.rows):
            yield text(self.x(index), BOTTOM + 28, size_text(row.size))

    def series(self, label: str, colour: str) -> Iterator[str]:
        figures = [(self.x(index), row.speed_up(label)) for index, row in enumerate(self.rows)]
        band = [(x, self.y(figure.most)) for x, figure in figures]
        band += [(x, self.y(figure.least)) for x, figure in reversed(figures)]
        yield f'<polygon {points(band)} fill="{colour}" fill-opacity="0.12"/>'
        yield line([(x, self.y(figure.median)) for x, figure in figures], colour, 2)
        for row, (x, figure) in zip(self.rows, figures, strict=True):
            y = self.y(figure.median)
            ranked = sorted((each for each in SERIES if each in row.times), key=row.speed_up)
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{colour}"/>'
            is_above = ranked[-1] == label and figure.median >= 1
            yield text(x, y - 9 if is_above else y + 18, f"{figure.median:.1f}", colour)


def legend() -> Iterator[str]:
    for index, (name, colour) in enumerate(SERIES.values()):
        x = MARGIN + 200 * index
        yield line([(x, 54), (x + 20, 54)], colour, 3)
        yield text(x + 26, 58, name, INK, "start")


def svg(results: Results) -> str:
    shown = {
        name: rows for name in PANELS if (rows := results.suites.get(name)) and rows[0].peers()
    }
    if not shown:
        raise Failure("the chart needs the suite host or tcp, with a peer")
    every_row = [row for rows in shown.values() for row in rows]
    figures = [row.speed_up(label) for row in every_row for label in SERIES if label in row.times]
    lowest = math.floor(math.log2(min(1, *(figure.least for figure in figures))))
    highest = math.ceil(math.log2(max(2, *(figure.most for figure in figures))))
    width, first = PANEL_WIDTH * len(shown) + MARGIN // 2, every_row[0]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" '
        f'viewBox="0 0 {width} {HEIGHT}" font-family="Helvetica, Arial, DejaVu Sans, sans-serif">',
        f'<rect width="{width}" height="{HEIGHT}" fill="#fff"/>',
        text(MARGIN, 30, "Allreduce: speed-up over the fastest peer", INK, "start", 17),
        *legend(),
    ]
    for index, (name, rows) in enumerate(shown.items()):
        panel = Panel(rows, MARGIN + index * PANEL_WIDTH, range(lowest, highest + 1))
        parts += panel.axes(f"{PANELS[name]}, {rows[0].topic}")
        for label, (_, colour) in SERIES.items():
            if label in rows[0].times:
                parts += panel.series(label, colour)
    method = f"Median and range of {len(first.times[OWN])} rounds. {results.machine}."
    return "\n".join(
        [*parts, text(MARGIN, HEIGHT - 14, method, anchor="start", size=11), "</svg>\n"]
    )
