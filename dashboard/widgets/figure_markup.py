"""Figure specifications, and the HTML placeholders that `player.js` renders figures into."""

from collections.abc import Collection
from dataclasses import dataclass
from html import escape

type Row = list[Figure | tuple[Figure, ...]]  # the figures of a tuple are stacked vertically

HEADER_MARKUP = (
    '<p class="pending" data-text="pending"></p>'
    '<p class="answer" role="status" data-text="answer"></p>'
    '<p class="remarks" data-text="remarks"></p><pre class="code" data-text="code"></pre>'
)
_KEYBOARD_HELP = "To tap by keyboard, move with the arrow keys and press Enter."


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    caption: str  # what to drag, and what to notice
    input: str = ""  # the accepted gestures: "tap", "corners" or "outline"
    is_picture: bool = False  # fixed aspect ratio, independent of the window's height


def list_figures(rows: list[Row]) -> list[Figure]:
    return [figure for row in rows for cell in row for figure in _list_cell_figures(cell)]


def format_rows(rows: list[Row], keys: Collection[str]) -> str:
    """Return the HTML of the figures that have these `keys`."""
    parts = []
    for row in rows:
        stacks = ([item for item in _list_cell_figures(cell) if item.key in keys] for cell in row)
        cells = ("".join(map(format_figure, stack)) for stack in stacks if stack)
        if content := "".join(f'<div class="cell">{cell}</div>' for cell in cells):
            parts.append(f'<div class="row">{content}</div>')
    return "".join(parts)


def format_figure(figure: Figure) -> str:
    key, title = figure.key, escape(figure.title)
    aria = f' role="application" aria-label="{title}. {_KEYBOARD_HELP}"' if figure.input else ""
    return (
        f'<figure class="{"picture" if figure.is_picture else "chart"}" '
        f'aria-labelledby="{key}-caption"><figcaption id="{key}-caption"><b>{title}.</b> '
        f'<span class="caption" data-text="caption-{key}"></span></figcaption>'
        f'<div data-figure="{key}" data-input="{figure.input}"{aria}></div></figure>'
    )


def _list_cell_figures(cell: Figure | tuple[Figure, ...]) -> tuple[Figure, ...]:
    return cell if isinstance(cell, tuple) else (cell,)
