"""A self-contained HTML page. Every text goes in through `tag`, which escapes it."""

import base64
import io
import warnings
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd


class Markup(str):
    """HTML whose texts have been escaped."""


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """An element. `kind` is its class, and an underscore in an attribute's name is a hyphen."""
    pairs = "".join(
        f' {"class" if key == "kind" else key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = title, list[str]()

    def add(self, name: str, *children: Any, **attributes: Any) -> None:
        self._parts.append(tag(name, *children, **attributes))

    def table(self, corner: str, cells: pd.DataFrame, *, words: bool = False) -> None:
        head = tag("tr", *(tag("th", name) for name in (corner, *cells.columns)))
        rows = (
            tag("tr", tag("th", name), *(tag("td", cell) for cell in row))
            for name, *row in cells.itertuples()
        )
        table = tag("table", tag("thead", head), tag("tbody", *rows), kind="words" if words else "numbers")
        self.add("div", table, kind="scroll")

    def figure(self, draw: Callable[..., Any], caption: str, height: float = 3.5, width: float = 6.6) -> None:
        from matplotlib.figure import Figure

        figure, image = Figure(figsize=(width, height), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        with warnings.catch_warnings():
            # Long names and other scripts may not fit or render; the tables have them in full.
            warnings.simplefilter("ignore", UserWarning)
            figure.savefig(image, format="png", dpi=150)
        source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
        self._parts.append(
            f'<figure class="whole"><img width="{width * 105:.0f}" alt="{caption}" src="data:image/png;base64,{source}">'
            f"<figcaption>{caption}</figcaption></figure>"
        )

    def html(self) -> str:
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
            f"<title>{escape(self._title)}</title><style>{Path(__file__).with_name('style.css').read_text()}</style></head>\n<body>\n"
            + "\n".join(self._parts)
            + "\n</body></html>\n"
        )
