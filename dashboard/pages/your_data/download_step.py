"""Step 4: download the cube, colour master, report, model, spectra, intervals and mask."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import panel as pn
import panel_material_ui as pmui
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.colour.colorimetry import has_colour
from specrec_dashboard.pages.your_data.calibration_step import CalibrationStep
from specrec_dashboard.pages.your_data.controls import PersistentControl, create_grid
from specrec_dashboard.pages.your_data.download_writers import (
    write_cubes,
    write_point_and_region_spectra,
)
from specrec_dashboard.pages.your_data.reconstruction_step import ReconstructionStep
from specrec_dashboard.pages.your_data.step import Step
from specrec_dashboard.pages.your_data.verification_step import VerificationStep
from specrec_dashboard.rendering.drawing import Stage
from specrec_dashboard.report.calibration import write_calibration_report
from specrec_dashboard.server.scheduler import Priority
from specrec_dashboard.server.session import get_session
from specrec_dashboard.state.input_parsing import parse_number
from specrec_dashboard.widgets.controls import WIDGET_PARAMS, Control, create_button
from specrec_dashboard.widgets.file_downloader import FileDownloader
from specrec_dashboard.widgets.jobs import Job, describe_error
from specrec_dashboard.widgets.text import Text

_CUBE_FORMATS = {"ENVI (zip)": ".hdr", "netCDF": ".nc", "TIFF": ".tif", "Zarr (zip)": ".zarr"}
_LIMIT_LABELS = {"mean": "mean", "p90": "90th percentile", "worst": "worst patch"}
_FAST_DOWNLOADS = ("Report", "Model", "Spectra")

type Writer = Callable[[Path], Path]  # writes into a directory, and returns the file to send


class DownloadButton(Control):
    """A button with a progress line. On a click, the result of `create_writer()` runs as a job."""

    def __init__(self, label: str, help: str, create_writer: Callable[[], Writer]) -> None:
        button = create_button(label, self._start_job, icon="download")
        super().__init__(button, help, f"get-{label.lower()}")
        self._create_writer, self._storage = create_writer, get_session().storage
        self._priority = Priority.URGENT if label in _FAST_DOWNLOADS else Priority.LONG
        self.warnings: list[str] = []  # about the last file written
        self._job = Job()
        self._downloader = FileDownloader(self._job.show_status)
        self.extend([self._job, self._downloader])

    def disable(self) -> None:
        self.widget.disabled = True
        self.show_error("")
        self._job.show_status("")

    def _start_job(self) -> None:
        if self._job.is_running:
            return
        try:
            write = self._create_writer()
        except ValueError as error:
            return self._job.show_error(error)

        def write_file() -> tuple[Path, TemporaryDirectory]:
            directory = self._storage.create_directory()
            try:
                return write(Path(directory.name)), directory
            except BaseException:
                directory.cleanup()
                raise

        self._job.start(write_file, self._send_file, priority=self._priority)

    def _send_file(self, output: tuple[Path, TemporaryDirectory]) -> None:
        self.show_error(" ".join(self.warnings))
        self._downloader.send(*output)


class DownloadStep(Step):
    name, title = "download", "4. Download"

    def __init__(
        self,
        calibration: CalibrationStep,
        reconstruction: ReconstructionStep,
        verification: VerificationStep,
    ) -> None:
        self._calibration, self._reconstruction = calibration, reconstruction
        self._verification, self._results = verification, calibration.settings.results
        self._format = PersistentControl(
            pmui.Select(label="Cube format", options=_CUBE_FORMATS, value=".hdr", **WIDGET_PARAMS),
            "For the intervals too.",
            "format",
            lambda: None,
        )
        self._limits = {
            key: PersistentControl(
                pmui.TextInput(label=f"Limit on the {statistic}", **WIDGET_PARAMS),
                "ΔE2000 under D50. Optional.",
                f"limit-{key}",
                self._update_verdict,
            )
            for key, statistic in _LIMIT_LABELS.items()
        }
        downloads = {
            "Cube": ("Every pixel's spectrum, at full size.", self._prepare_cube),
            "Master": ("The colours, as 16-bit ProPhoto TIFF under D50.", self._prepare_master),
            "Report": ("The checks, warnings and verdict, as one HTML file.", self._prepare_report),
            "Model": ("To use again here, or on the command line.", self._prepare_model),
            "Spectra": ("Those in step 2, as CSV.", self._prepare_spectra),
            "Intervals": ("The cubes of the 90% bounds.", self._prepare_intervals),
            "Mask": ("The unfamiliar pixels, as TIFF.", self._prepare_mask),
        }
        self.buttons = {label: DownloadButton(label, *item) for label, item in downloads.items()}
        self._verdict = Text(style="status", margin=(0, 14))
        super().__init__()

    def create_controls(self) -> list[pn.viewable.Viewable]:
        return [
            create_grid(*self.buttons.values(), self._format),
            create_grid(*self._limits.values()),
            self._verdict,
            Text(experiments.LIMITS, "note", margin=(8, 12)),
        ]

    def plan_stages(self) -> Iterator[Stage]:
        self._calibration.require_done()
        yield from ()

    def mark_outdated(self) -> None:
        self._disable_downloads()
        super().mark_outdated()

    def show_error(self, error: Exception) -> None:
        self._disable_downloads()
        super().show_error(error)

    def show_results(self, figures: dict[str, Any]) -> None:
        has_cube = self._reconstruction.is_done
        # These variables exist if the model implements the protocols in methods/protocols.py.
        has_intervals = has_cube and "lower" in self._reconstruction.spectra
        has_mask = has_cube and "unfamiliar" in self._reconstruction.spectra
        has_verification_error = bool(self._verification.error_message)
        is_available = {
            "Master": has_cube and has_colour(self._reconstruction.spectra["estimate"]),
            "Report": self._calibration.check is not None and not has_verification_error,
            "Model": self._calibration.source != "model",
            "Intervals": has_intervals,
            "Mask": has_mask,
        }
        for label, button in self.buttons.items():
            button.widget.disabled = not is_available.get(label, has_cube)
        self.buttons["Model"].visible = is_available["Model"]
        for limit in self._limits.values():
            limit.visible = is_available["Report"]
        self._format.visible = has_cube
        reasons = {
            "The cube and the master follow once step 2 is done.": not has_cube,
            "The report follows once step 3 is mended or removed.": has_verification_error,
            "Only Auto gives intervals and a mask.": has_cube and not (has_intervals or has_mask),
        }
        status = " ".join(reason for reason, applies in reasons.items() if applies)
        self.show_status(status or "Each file records its inputs and settings.")
        self._update_verdict()

    def _disable_downloads(self) -> None:
        for button in self.buttons.values():
            button.disable()
        self._verdict.set_text("")

    def _update_verdict(self) -> None:
        """Show whether each check is within the limits, as the report will."""
        sentences = []
        try:
            for check in self._list_checks() if self.is_done else ():
                if (verdict := experiments.judge(check, **self._parse_limits()))["passed"].size:
                    pairs = zip(verdict["statistic"].values, verdict["value"].values, strict=True)
                    values = ", ".join(f"{name} {value:.2f}" for name, value in pairs)
                    outcome = "passes" if verdict["passed"].all() else "fails"
                    sentences.append(f"{check.attrs['scheme']} {outcome}: {values}.")
        except ValueError as error:
            return self._verdict.set_text(describe_error(error), "problem")
        self._verdict.set_text(" ".join(sentences))

    def _list_checks(self) -> list[xr.Dataset]:
        steps = self._calibration, self._verification
        return [step.check for step in steps if step.is_done and step.check is not None]

    def _parse_limits(self) -> dict[str, Any]:
        return {
            key: parse_number(control.value, control.widget.label)
            for key, control in self._limits.items()
        }

    def _bind_preview_arguments(self, function: Callable) -> Callable[[], Any]:
        """Return `function` bound to the arguments of step 2's preview.

        Its result is not cached: the cache would count a lazy cube's bytes, and evict the model.
        """
        call = self._reconstruction.preview_call
        return lambda: function(*self._results[call.args], **self._results.resolve_kwargs(call))

    def _prepare_cube(self) -> Writer:
        compute_cube = self._bind_preview_arguments(experiments.reconstruct_cube)
        name = f"{self._reconstruction.file_stem}_cube{self._format.value}"
        return lambda directory: write_cubes({"": compute_cube()}, directory / name)

    def _prepare_intervals(self) -> Writer:
        compute_bounds = self._bind_preview_arguments(experiments.reconstruct_intervals)
        name = f"{self._reconstruction.file_stem}_interval{self._format.value}"
        return lambda directory: write_cubes(
            {f"_{bound}": cube for bound, cube in compute_bounds().items()}, directory / name
        )

    def _prepare_master(self) -> Writer:
        compute_cube = self._bind_preview_arguments(experiments.reconstruct_cube)

        def write_master(path: Path) -> None:
            self.buttons["Master"].warnings = sr.write_image(compute_cube(), path)

        return _create_file_writer(f"{self._reconstruction.file_stem}_master.tif", write_master)

    def _prepare_mask(self) -> Writer:
        compute_mask = self._bind_preview_arguments(experiments.unfamiliar_mask)
        name = f"{self._reconstruction.file_stem}_unfamiliar.tif"
        return _create_file_writer(name, lambda path: sr.write_mask(compute_mask(), path))

    def _prepare_spectra(self) -> Writer:
        step = self._reconstruction
        write = partial(write_point_and_region_spectra, step.spectra, step.regions)
        return _create_file_writer(f"{step.file_stem}_spectra.csv", write)

    def _prepare_model(self) -> Writer:
        model = self._calibration.create_model_call()
        name = f"{self._calibration.file_stem}_model.nc"
        return _create_file_writer(name, lambda path: self._results[model].save(path))

    def _prepare_report(self) -> Writer:
        model = self._calibration.create_model_call()
        kwargs: dict[str, Any] = {
            "second": self._verification.check if self._verification.is_done else None,
            "limits": self._parse_limits(),
            "warnings": self._reconstruction.warnings if self._reconstruction.is_done else [],
        }
        return _create_file_writer(
            f"{self._calibration.file_stem}_report.html",
            lambda path: write_calibration_report(self._results[model], path, **kwargs),
        )


def _create_file_writer(file_name: str, write: Callable[[Path], Any]) -> Writer:
    def write_to_directory(directory: Path) -> Path:
        write(directory / file_name)
        return directory / file_name

    return write_to_directory
