"""The one file that uses Panel's private names, for two gains that have no public way.

A LayoutBoundary stops Bokeh's layout, which otherwise runs over the whole page at each resize.
A page then stays laid out, and returning to it takes a tenth of the time of drawing it
(benchmarks/opening.py). `disable_debounce` lets the work on a slider's move start 20 ms sooner.
"""

from typing import Any, ClassVar

import panel as pn
from bokeh.document import Document
from bokeh.models import Column, Model
from bokeh.models.ui.panes import Pane


def disable_debounce(widget: Any) -> None:
    """Panel waits 20 ms for further moves, but a page skips the values that it has no time for."""
    widget._debounce = 0


def create_boundary(content: Any) -> Column:
    """A plain element passes no request for a layout on. Panel takes one only inside a layout."""
    plain = Pane(elements=[content], stylesheets=[":host { display: block; width: 100% }"])
    return Column(children=[plain], sizing_mode="stretch_width", margin=0)


class LayoutBoundary(pn.reactive.Reactive):
    """`content` inside a boundary. While hidden it keeps its size, so it returns at once."""

    _rename: ClassVar = dict.fromkeys(set(pn.reactive.Reactive.param) - {"styles"})

    def __init__(self, content: pn.viewable.Viewable) -> None:
        super().__init__()
        self._content = content

    def set_hidden(self, is_hidden: bool) -> None:
        # Bokeh leaves a style in place when it is only taken away.
        self.styles = {"content-visibility": "hidden" if is_hidden else "visible"}

    def select(self, selector: Any = None) -> list[pn.viewable.Viewable]:
        return [*super().select(selector), *self._content.select(selector)]

    def _get_model(
        self,
        doc: Document,
        root: Model | None = None,
        parent: Model | None = None,
        comm: Any = None,
    ) -> Model:
        assert root is not None, "a LayoutBoundary must be inside a layout"
        model = create_boundary(self._content._get_model(doc, root, parent, comm))
        model.styles = self.styles
        self._models[root.ref["id"]] = model, parent
        return model

    def _cleanup(self, root: Model | None = None) -> None:
        super()._cleanup(root)
        self._content._cleanup(root)
