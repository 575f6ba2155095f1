"""A self-contained HTML page. Every text goes in through `escape`, and every figure as an image."""

import base64
import io
import warnings
from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.55 system-ui, sans-serif; color: #1d2730; background: #fff; max-width: 54rem;
       margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: break-word; }
h1 { font-size: 1.8rem; line-height: 1.2; margin-bottom: .4rem; }
h2 { font-size: 1.25rem; margin-top: 2.4rem; padding-bottom: .2rem; border-bottom: 1px solid #d5dbe0; }
.scroll { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #e6eaed; text-align: right; white-space: nowrap; }
th:first-child, .words th, .words td { text-align: left; }
tbody th { font-weight: 500; }
thead th { border-bottom: 2px solid #30526e; }
.words td:last-child { white-space: normal; min-width: 14rem; }
li { margin: .35rem 0; }
figure { margin: 1.4rem 0; break-inside: avoid; }
img { max-width: 100%; height: auto; }
figcaption { color: #55626d; font-size: .9rem; }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title, self._parts = title, [f"<h1>{escape(title)}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def bullets(self, texts: list[str]) -> None:
        self._parts.append(f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in texts)}</ul>")

    def table(self, corner: str, cells: pd.DataFrame, *, words: bool = False) -> None:
        head = "".join(f"<th>{escape(str(name))}</th>" for name in (corner, *cells.columns))
        body = "".join(
            f"<tr><th>{escape(str(name))}</th>{''.join(f'<td>{escape(str(cell))}</td>' for cell in row)}</tr>"
            for name, *row in cells.itertuples()
        )
        kind = "words" if words else "numbers"
        self._parts.append(
            f'<div class="scroll"><table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
        )

    def figure(self, draw: Callable[..., Any], caption: str, height: float = 3.5, width: float = 6.6) -> None:
        figure, image = Figure(figsize=(width, height), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        with warnings.catch_warnings():
            # Long names and other scripts may not fit or render; the tables have them in full.
            warnings.simplefilter("ignore", UserWarning)
            figure.savefig(image, format="png", dpi=190)
        source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
        self._parts.append(
            f'<figure><img width="{width * 105:.0f}" alt="{caption}" src="data:image/png;base64,{source}">'
            f"<figcaption>{caption}</figcaption></figure>"
        )

    def html(self) -> str:
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
            f"<title>{escape(self._title)}</title><style>{_STYLE}</style></head>\n<body>\n"
            + "\n".join(self._parts)
            + "\n</body></html>\n"
        )
