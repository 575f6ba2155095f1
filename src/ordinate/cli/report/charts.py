"""Charts whose labels are the page's own text, so that they wrap, and whose bars are SVG, so that they print."""

from typing import Any, NamedTuple

import numpy as np

from ordinate.cli.report.page import Markup, tag

BLUE, GREY, _INK = "#2b6a9b", "#b9c1c8", "#1d2730"
_LOW, _HIGH = ((166, 66, 14), (246, 200, 160)), ((176, 209, 232), (23, 78, 122))


def percent(share: float) -> str:
    """Never 0% or 100% for what is only near them."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


class Bar(NamedTuple):
    label: Any
    value: float
    low: float = np.nan
    high: float = np.nan
    colour: str = BLUE


def bars(rows: list[Bar], top: float, mark: float | None = None) -> list[Markup]:
    """Each with a whisker for its interval. `top` is the value of the full width, and `mark` gets a dashed line."""

    def at(value: float) -> str:
        return f"{100 * np.clip(value / top, 0, 1):.2f}%"

    found = []
    for row in rows:
        parts = [
            tag("rect", width="100%", height=16, fill="#f1f3f5"),
            tag("rect", width=at(row.value), height=16, fill=row.colour),
        ]
        if not np.isnan(row.low):
            parts.append(
                tag("line", x1=at(row.low), x2=at(row.high), y1=8, y2=8, stroke=_INK, stroke_width=1.5)
            )
            parts += [
                tag("line", x1=at(end), x2=at(end), y1=4, y2=12, stroke=_INK) for end in (row.low, row.high)
            ]
        if mark is not None:
            parts.append(
                tag("line", x1=at(mark), x2=at(mark), y1=-3, y2=19, stroke="#c2571a", stroke_dasharray="3 2")
            )
        picture = tag("svg", *parts, width="100%", height=16, aria_hidden="true")
        found.append(
            tag("div", tag("span", row.label), picture, tag("strong", percent(row.value)), kind="bar")
        )
    return found


def diverging(labels: list[str], shares: np.ndarray, lower: int, upper: int) -> list[Markup]:
    """The first `lower` answers run left of a line and the last `upper` right; one between them straddles it."""
    middle = len(labels) - lower - upper
    colours = [*_shades(_LOW, lower), *[((205, 210, 215))] * middle, *_shades(_HIGH, upper)]
    edges, parts, key = np.append(0, shares.cumsum()) * 100, [], []
    for label, share, start, colour in zip(labels, shares, edges, colours, strict=False):
        fill = f"rgb{colour}"
        parts.append(
            tag("rect", x=f"{start:.2f}%", width=f"{100 * share:.2f}%", height=44, fill=fill, stroke="#fff")
        )
        if share >= 0.08:
            ink = "#fff" if sum(colour) < 420 else _INK
            parts.append(
                tag(
                    "text",
                    percent(share),
                    x=f"{start + 50 * share:.2f}%",
                    y=27,
                    text_anchor="middle",
                    fill=ink,
                )
            )
        swatch = tag("svg", tag("rect", width=11, height=11, fill=fill), width=11, height=11)
        key.append(tag("span", swatch, f"{label}: ", tag("strong", percent(share))))
    centre = f"{(edges[lower] + edges[lower + middle]) / 2:.2f}%"
    parts += [
        tag("line", x1=centre, x2=centre, y1=y, y2=y + (8 if middle else 56), stroke=_INK, stroke_width=1.5)
        for y in (-6, 42)[: 1 + middle]
    ]
    return [tag("svg", *parts, width="100%", height=44, aria_hidden="true"), tag("div", *key, kind="key")]


def _shades(ends: Any, count: int) -> list[tuple[int, ...]]:
    places = np.linspace(0, 1, count) if count > 1 else [0.5]
    return [
        tuple(round(first + place * (last - first)) for first, last in zip(*ends, strict=True))
        for place in places
    ]
