"""Styled text pane. All text is HTML-escaped here, so user input never becomes markup."""

from html import escape
from typing import Any

import panel as pn

# Red mixed with the text colour is legible in both the light and the dark theme.
_RED = "color-mix(in srgb, #f0281c 65%, rgb(from currentColor r g b / 1))"
_STYLES = {
    "question": "font-size: 1.3rem; font-weight: 500; line-height: 1.25",
    "step": "font-size: 1.15rem; font-weight: 500; line-height: 1.25",
    "status": "font-size: 0.95rem; line-height: 1.35; min-height: 1.35em",
    "caption": "font-size: 0.78rem; opacity: 0.78; line-height: 1.3",
    "help": "font-size: 0.75rem; opacity: 0.72; line-height: 1.25; display: var(--help, block)",
    "problem": f"font-size: 0.82rem; color: {_RED}; font-weight: 500; line-height: 1.25",
    "alarm": "font-size: 0.96rem; padding: 0 12px; color: #fff; background: #b3261e",
    "note": "font-size: 0.875rem; padding: 6px 12px; border-left: 4px solid #d99000;"
    "background: #d9900020",
    "code": "font: 0.82rem/1.45 ui-monospace, monospace; white-space: pre-wrap;"
    "overflow-wrap: anywhere; padding: 12px; background: #8881; border-radius: 6px",
}
_ARIA_ATTRIBUTES = {
    "question": 'role="heading" aria-level="1"',
    "step": 'role="heading" aria-level="2"',
    "problem": 'role="alert"',
    "alarm": 'role="alert"',
    "status": 'role="status"',
}


def _format_html(text: str, style: str) -> str:
    attributes = f'class="{style}" style="{_STYLES[style]}" {_ARIA_ATTRIBUTES.get(style, "")}'
    return f"<div {attributes}>{escape(text)}</div>" if text else ""


class Text(pn.pane.HTML):
    """Plain text. `style` is a key of `_STYLES`, and also the CSS class."""

    def __init__(self, text: str = "", style: str = "help", **params: Any) -> None:
        layout = {"sizing_mode": "stretch_width", "margin": 0, "disable_math": True}
        super().__init__(_format_html(text, style), **layout | params)
        self._style = style

    def set_text(self, text: str, style: str | None = None) -> None:
        self.object = _format_html(text, style or self._style)
