"""Control that uploads and reads one input file, with overrides for its reader."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import panel as pn
import xarray as xr

import specrec_core as sr
from specrec_dashboard.pages.your_data.controls import (
    ChangeCallback,
    OptionsSection,
    PersistentControl,
    create_row,
)
from specrec_dashboard.pages.your_data.reader_overrides import (
    create_override_controls,
    get_override_advice,
)
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.settings import Settings
from specrec_dashboard.widgets.controls import create_button
from specrec_dashboard.widgets.jobs import Job, describe_error
from specrec_dashboard.widgets.text import Text
from specrec_dashboard.widgets.uploads import UploadControl

_READERS: dict[str, Any] = {
    "photo": sr.read_image,
    "spectra": sr.read_spectra,
    "responses": sr.read_responses,
    "camera": sr.read_sensitivities,
    "model": sr.load_model,
}


@dataclass(frozen=True, eq=False)
class UploadedFile(Given):
    """The data that was read from an upload."""

    name: str
    stem: str  # the prefix of the names of downloads
    overrides: dict[str, str]
    directory: TemporaryDirectory  # keeps the files on disk, because pixels are read lazily


@dataclass
class _PersistentState:
    """The state of a FileInputControl that is restored after a reload."""

    latest_directory: TemporaryDirectory | None = None  # even if rejected: an override may fix it
    upload: UploadedFile | None = None


class FileInputControl(pn.Column):
    """An upload button with a description of the file. A rejected file leaves the last valid one.

    `kind` selects the reader. `dependent_controls` are reset when the file is replaced or removed.
    """

    def __init__(
        self, label: str, help: str, kind: str, name: str, on_change: ChangeCallback
    ) -> None:
        self.dependent_controls: list[PersistentControl] = []
        self._label, self._help, self._kind, self._on_change = label, help, kind, on_change
        self._unregister_callbacks: list[Callable[[], None]] = []
        self._storage, self._storage_key = get_session().storage, f"your data: {name}"
        self._state = self._storage.values.get(self._storage_key, _PersistentState())
        upload_control = UploadControl(
            label, "", self._store_files, self._set_directory, multiple=True, name=name
        )
        upload_control.margin = 0
        self._job, self._description = Job(), Text()
        self._overrides = create_override_controls(kind, name, self._start_reading)
        self._options = OptionsSection("Override", list(self._overrides.values()))
        self._options.visible = bool(self._overrides)
        remove_button = create_button(
            "Remove", self.remove_file, variant="text", sizing_mode="fixed", width=70
        )
        self._details = create_row(self._options, remove_button, name=f"{name}-details")
        self._details.styles = {"align-items": "start"}
        children = upload_control, self._job, self._description, self._details
        super().__init__(
            *children, sizing_mode="stretch_width", margin=(8, 14), css_classes=[f"{name}-slot"]
        )
        self._update_description()
        self._start_reading()  # A reload may have interrupted a read.

    @property
    def upload(self) -> UploadedFile | None:
        """The last file that was read successfully."""
        return self._state.upload

    @property
    def summary(self) -> str:
        return f"{self._label}: {self.upload.name}" if self.upload else ""

    def register_choice(self, settings: Settings, kind: str, call: Call) -> None:
        """Add the result of `call` to the other pages' choices, unless it raises ValueError."""
        if upload := self.upload:
            with suppress(ValueError):
                settings.add_upload(kind, upload.stem, Given(settings.results[call], call))
                unregister = partial(settings.remove_upload, kind, upload.stem)
                self._unregister_callbacks.append(unregister)

    def remove_file(self) -> None:
        """Delete the file at once. A replaced file is deleted only when no download reads it."""
        directories = self._state.latest_directory, self.upload.directory if self.upload else None
        self._set_directory(None)
        self._set_upload(None)
        while self._unregister_callbacks:
            self._unregister_callbacks.pop()()
        for directory in filter(None, directories):
            directory.cleanup()

    def _store_files(self, paths: list[Path]) -> TemporaryDirectory:
        directory = self._storage.create_upload_directory()
        for path in paths:
            path.rename(Path(directory.name, path.name))
        return directory

    def _set_directory(self, directory: TemporaryDirectory | None) -> None:
        self._state.latest_directory = None  # or each reset would read the previous file again
        for control in self._overrides.values():
            control.reset()
        self._state.latest_directory = directory
        self._storage.values[self._storage_key] = self._state
        self._start_reading()

    def _start_reading(self) -> None:
        """Read the latest file with the current overrides, unless that is already done."""
        directory, upload = self._state.latest_directory, self.upload
        texts = {name: control.value.strip() for name, control in self._overrides.items()}
        overrides = {name: text for name, text in texts.items() if text}
        is_current = upload and (directory, overrides) == (upload.directory, upload.overrides)
        self._job.stop()
        if directory and not is_current:
            read = partial(_read_upload, self._kind, directory, overrides)
            on_error = partial(self._show_read_error, Path(directory.name))
            self._job.start(read, self._set_upload, on_error)
        else:
            self._update_description()

    def _set_upload(self, upload: UploadedFile | None) -> None:
        is_same_file = upload and self.upload and upload.directory is self.upload.directory
        if not is_same_file:
            for control in self.dependent_controls:
                control.reset()
        self._state.upload = upload
        self._update_description()
        self._on_change()

    def _show_read_error(self, directory: Path, error: Exception) -> None:
        message = describe_error(error, get_override_advice(self._kind))
        message = message.replace(f"{directory}{os.sep}", "")  # hide the server's paths
        for server_path in (str(directory), directory.name):
            message = message.replace(server_path, "These files")
        self._update_description()
        self._job.show_status(message, "problem")
        fallback = f"Still using {self.upload.name}, as before." if self.upload else ""
        self._description.set_text(fallback)
        self._options.reveal_controls(*map(self._overrides.get, getattr(error, "parameters", ())))

    def _update_description(self) -> None:
        upload = self.upload
        self._job.show_status("")
        text = f"{upload.name}: {_describe_contents(upload.value)}" if upload else self._help
        self._description.set_text(text)
        self._details.visible = self._state.latest_directory is not None
        self._options.update_summary()


def _read_upload(
    kind: str, directory: TemporaryDirectory, overrides: dict[str, str]
) -> UploadedFile:
    paths = sorted(path for path in Path(directory.name).iterdir() if path.suffix.lower() != ".hdr")
    if not paths or (len(paths) > 1 and kind != "photo"):
        raise ValueError(
            "Upload one file, or an ENVI library together with its .hdr; "
            f"got {len(paths)} data files."
        )
    source, name, stem = paths[0], paths[0].name, paths[0].stem
    if len(paths) > 1:
        source, name = Path(directory.name), f"{name} and {len(paths) - 1} more"
        stem = re.sub(r"[\W_]*\d+(nm)?$", "", stem) or stem  # "vase_400nm" becomes "vase"
    reader = _READERS[kind]
    value = reader(source, **overrides, **({"lazy": True} if kind == "photo" else {}))
    arguments = [repr(name if len(paths) == 1 else f"the directory of {name}")]
    arguments += [f"{parameter}={text!r}" for parameter, text in overrides.items()]
    code = f"sr.{reader.__name__}({', '.join(arguments)})"
    return UploadedFile(value, code, name, stem, overrides, directory)


def _describe_contents(data: xr.DataArray | sr.Method) -> str:
    if isinstance(data, sr.Method):
        first, last = data.wavelengths_[[0, -1]]
        return f"{data.label}, from {len(data.channels_)} channels to {first:g}–{last:g} nm"
    if "x" in data.dims:
        size = "{1} × {0} pixels, {2} channels".format(*data.shape)
    elif "wavelength" in data.dims:
        first, last = data["wavelength"].values[[0, -1]]
        size = f"{data.size // data.sizes['wavelength']} curves, {first:g}–{last:g} nm"
    else:
        size = "{} patches, {} channels".format(*data.shape)
    return "; ".join(filter(None, [size, data.attrs["inferred"]]))
