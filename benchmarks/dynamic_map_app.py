"""The baseline dashboard: one slider and the figures that it changes, by the best public calls.

Each figure is a DynamicMap with a Pipe. WebGL is off, and the updates are held together.
"""

import holoviews as hv
import panel as pn

from specrec_dashboard.pages import PAGES
from specrec_dashboard.widgets.controls import create_setting_control

hv.extension("bokeh")
hv.renderer("bokeh").webgl = False
slug, keys, slider = (
    pn.state.session_args[name][0].decode() for name in ("page", "figures", "slider")
)
page = PAGES[slug](active=False)


def plot_first_stage(key: str) -> hv.core.Dimensioned:
    settings = page.capture_settings()
    drawing = next(stage[key] for stage in page.plan_stages(settings) if key in stage)
    results = settings.results
    return drawing.plot(results[drawing.study], **results.resolve_kwargs(drawing))


def update_figures(*_: object) -> None:
    with pn.io.hold():
        for key, pipe in pipes.items():
            pipe.send(plot_first_stage(key))


pipes = {key: hv.streams.Pipe(data=plot_first_stage(key)) for key in keys.split(",")}
page.settings.param.watch(update_figures, slider)
panes = [
    pn.Column(hv.DynamicMap(lambda data: data, streams=[pipe]), tags=[key])
    for key, pipe in pipes.items()
]
control = pn.Column(create_setting_control(page.settings, slider), width=264)
pn.Row(control, pn.FlexBox(*panes)).servable()
