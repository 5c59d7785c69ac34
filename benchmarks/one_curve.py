"""The baseline for starting up: a Panel app that draws one HoloViews curve."""

import holoviews as hv
import panel as pn

hv.extension("bokeh")
curve = hv.Curve([0, 1, 4, 9]).opts(hooks=[lambda plot, _: plot.state.update(name="curve")])
pn.panel(curve).servable()
