"""From HoloViews figures to the browser: templates, frames, views and the render loop."""
