"""Buttons that download the papers' data sets into the server's cache."""

from typing import TYPE_CHECKING

import panel as pn

import specrec_core as sr
from specrec_dashboard.server.scheduler import Priority
from specrec_dashboard.state.settings import Settings
from specrec_dashboard.widgets.controls import Control, create_button
from specrec_dashboard.widgets.jobs import Job

if TYPE_CHECKING:
    from specrec_core.datasets.downloads import Download


def create_dataset_controls(settings: Settings) -> list[pn.viewable.Viewable]:
    """Return a download button for each data set, above its credit and terms."""
    return [_create_dataset_control(settings, dataset) for dataset in sr.list_downloads()]


def _create_dataset_control(settings: Settings, dataset: Download) -> Control:
    job = Job()

    def update_button(is_present: bool) -> None:
        label = f"{dataset.name} is here" if is_present else f"Download {dataset.name}"
        button.param.update(label=label, disabled=is_present)
        settings.refresh_choices()

    def start_download() -> None:
        job.start(
            lambda: sr.download(dataset.name),
            lambda _: update_button(True),
            priority=Priority.NETWORK,
        )

    button = create_button("", start_download)
    update_button(dataset.present)
    help = f"{dataset.description}. From {dataset.credit}. Terms: {dataset.terms}"
    control = Control(button, help)
    control.append(job)
    return control
