"""Controls that export a page's figures as images, data files or Python code."""

from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from specrec_dashboard import plots
from specrec_dashboard.rendering.drawing import RenderedFigure
from specrec_dashboard.widgets.controls import WIDGET_PARAMS, Control, create_button
from specrec_dashboard.widgets.file_downloader import FileDownloader
from specrec_dashboard.widgets.jobs import Job

NOT_DRAWN_MESSAGE = "This figure is not drawn now."


class FigureExports:
    """Exports the figures of `page` at its current settings. Writers are imported on first use."""

    def __init__(self, page: Any) -> None:
        self._page, self._selected_key = page, page.answered_by
        if self._selected_key not in page.figures:
            self._selected_key = next(iter(page.figures))
        self.code_key = ""  # the key of the figure whose code is shown

    def create_file(self, figure: RenderedFigure, suffix: str) -> bytes:
        """Return `figure` as "svg", "pdf" or "png", its numbers as "csv" or its Dataset as "nc"."""
        from specrec_core.io.writers import safe_csv
        from specrec_dashboard.plots.matplotlib_export import export_figure

        if suffix == "csv":
            return safe_csv(plots.numbers(figure.figure), index=False).encode("utf-8-sig")
        if suffix != "nc":
            return export_figure(figure.figure, suffix)
        dataset = self._page.convert_dataset(figure).copy()
        for item in (dataset, *dataset.variables.values()):
            item.attrs.pop("paths", None)  # the server's paths to uploaded files
        return bytes(dataset.to_netcdf(engine="h5netcdf"))

    def create_controls(self) -> list[pn.viewable.Viewable]:
        from specrec_dashboard.plots.matplotlib_export import EXPORT_FORMATS

        keys = {figure.title: key for key, figure in self._page.figures.items()}
        select = pmui.Select(
            label="Figure", options=keys, value=self._selected_key, **WIDGET_PARAMS
        )
        code_switch = pmui.Switch(label="Show the code", **WIDGET_PARAMS)

        def update_selection(*_: object) -> None:
            self._selected_key = select.value
            self.code_key = select.value if code_switch.value else ""
            self._page.loop.request_view()

        select.param.watch(update_selection, "value")
        code_switch.param.watch(update_selection, "value")
        job = Job()
        downloader = FileDownloader(job.show_status)

        def start_download(suffix: str) -> None:
            key, directory = self._selected_key, self._page.session.storage.create_directory()
            path = Path(directory.name, f"{self._page.get_file_stem(key)}.{suffix}")
            try:
                render_figure = self._page.prepare_figure(key)
            except ValueError as error:
                return job.show_error(error)
            job.start(
                lambda: path.write_bytes(self.create_file(render_figure(), suffix)),
                lambda _: downloader.send(path, directory),
            )

        def create_button_row(labels: dict[str, str]) -> pn.Row:
            buttons = (
                create_button(label, partial(start_download, suffix))
                for suffix, label in labels.items()
            )
            return pn.Row(*buttons, sizing_mode="stretch_width", styles={"gap": "8px"})

        image_buttons = create_button_row({suffix: suffix.upper() for suffix in EXPORT_FORMATS})
        data_buttons = create_button_row({"csv": "CSV", "nc": "netCDF"})
        data_control = Control(data_buttons, "Its numbers, or its Dataset.")
        data_control.extend([job, downloader])
        return [
            Control(select, "The figure to take away."),
            Control(image_buttons, "The figure, for print."),
            data_control,
            Control(code_switch, "The lines that rebuild it in a notebook."),
        ]
