"""Reads the input files of `fit`, `evaluate` and `reconstruct`, and validates output paths."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import xarray as xr
from numpy.typing import ArrayLike

import specrec_core as sr
from specrec_core import experiments
from specrec_core._utils.errors import InputError
from specrec_core.io.atomic import require_writable
from specrec_core.methods.registry import import_method
from specrec_dashboard.cli.diagnostics import print_note
from specrec_dashboard.cli.options import CaptureOptions, ChartOptions
from specrec_dashboard.state.error_advice import format_input_error
from specrec_dashboard.state.input_parsing import (
    READER_PARAMETERS,
    describe_valid_values,
    parse_overrides,
    parse_points,
)


def load_model(path: Path, custom_method: str | None) -> sr.Method:
    """Load a model, after importing the MODULE:FACTORY `custom_method` if it is given."""
    if custom_method:
        import_method(custom_method)
    return sr.load_model(path)


def validate_output_paths(outputs: Iterable[Path], sources: Iterable[Any], overwrite: bool) -> None:
    """Raise if an output is repeated, is not writable, or would replace one of `sources`."""
    inputs = [Path(source).resolve() for source in sources if source and Path(source).exists()]
    inputs += [file for path in inputs if path.is_dir() for file in path.iterdir()]
    seen: set[Path] = set()
    for output in outputs:
        if output.exists() and any(
            output.samefile(source) or source.is_relative_to(output.resolve()) for source in inputs
        ):
            raise ValueError(f"{output} is or contains one of the inputs. Choose another output.")
        if output.resolve() in seen:
            raise ValueError(f"Two outputs would both become {output}. Give each its own name.")
        seen.add(output.resolve())
        require_writable(output, overwrite)


class InputReader:
    """Reads files with the overrides of `--set`, and prints what was inferred about each."""

    def __init__(self, capture: CaptureOptions) -> None:
        self._capture = capture
        self.frame_paths = [*(capture.dark or ()), *(capture.flat or ())]
        self._overrides: dict[str, dict[str, str]] = {kind: {} for kind in READER_PARAMETERS}
        for override in capture.overrides or ():
            kind, _, assignment = override.partition(".")
            if kind not in READER_PARAMETERS:
                raise ValueError(
                    "--set must be FILE.NAME=VALUE, where FILE is one of "
                    f"{', '.join(READER_PARAMETERS)}; got {override!r}."
                )
            self._overrides[kind] |= parse_overrides(kind, assignment)

    def read_photograph(self, paths: Sequence[Path]) -> xr.DataArray:
        return self._read_file(
            "photo", lambda _, **overrides: sr.read_image(paths, lazy=True, **overrides), paths[0]
        )

    def read_corrections(self) -> dict[str, Any]:
        """Return the keyword arguments `dark`, `flat` and `align` for any photograph."""
        paths = {"dark": self._capture.dark, "flat": self._capture.flat}
        frames = {role: self.read_photograph(files) for role, files in paths.items() if files}
        return frames | {"align": self._capture.align}

    def read_camera(self, options: ChartOptions, wavelengths: ArrayLike) -> sr.Camera | None:
        if options.camera is None:
            if options.illuminant or options.cut_camera:
                raise ValueError("--illuminant and --cut-camera require --camera.")
            return None
        illuminant: Any = options.illuminant
        if illuminant is not None and _is_file(illuminant, sr.list_illuminants()):
            illuminant = self._read_file("illuminant", sr.read_illuminant, Path(illuminant))
        if _is_file(options.camera, sr.list_cameras()):
            curves = self._read_file("camera", sr.read_sensitivities, Path(options.camera))
            return experiments.camera_from_curves(
                curves, wavelengths, illuminant, options.cut_camera
            )
        return sr.load_camera(
            options.camera, wavelengths=wavelengths, cut=options.cut_camera, illuminant=illuminant
        )

    def read_chart(
        self,
        options: ChartOptions,
        spectra_name: str | None,
        camera: sr.Camera | None,
        wavelengths: ArrayLike,
    ) -> xr.Dataset:
        """Return the chart from `--photo`, from `--responses`, or simulated with `camera`."""
        self._validate_chart_options(options)
        spectra = self._read_spectra(spectra_name or "colorchecker24", options.patches)
        if options.photo:
            chart = experiments.chart_from_photograph(
                self.read_photograph(options.photo),
                spectra,
                parse_points(options.corners) if options.corners else None,
                options.rows,
                options.columns,
                wavelengths=wavelengths,
                **self.read_corrections(),
            )
            corners = " ".join(f"{x:g},{y:g}" for x, y in chart.attrs["corners"])
            print_note(f"Corners: {corners}")
        elif options.responses:
            responses = self._read_file("responses", sr.read_responses, options.responses)
            chart = experiments.chart_from_responses(responses, spectra, wavelengths)
        else:
            assert camera
            chart = experiments.chart_from_camera(
                camera, spectra, wavelengths, noise=options.noise, bits=options.bits
            )
        for note in (f"Patches: {chart.attrs['layout']}", *chart.attrs["notes"]):
            print_note(note)
        if chart.attrs["warning"] and not self._capture.force:
            raise ValueError(f"{chart.attrs['warning']} To continue anyway, add --force.")
        return chart

    def _validate_chart_options(self, options: ChartOptions) -> None:
        is_measured = options.photo or options.responses
        if (options.photo and options.responses) or not (is_measured or options.camera):
            received = "both --photo and --responses" if is_measured else "none"
            raise ValueError(f"Give one of --photo, --responses or --camera; got {received}.")
        if not options.photo and (options.corners or self.frame_paths):
            raise ValueError("--corners, --dark and --flat require --photo.")
        if is_measured and {options.noise, options.bits} != {None}:
            raise ValueError(
                "--noise and --bits are for a simulation, which uses --camera without --photo "
                "or --responses."
            )

    def _read_spectra(self, name: str, patches: str | None) -> xr.DataArray:
        if _is_file(name, sr.list_reflectances()):
            spectra = self._read_file("spectra", sr.read_spectra, Path(name))
        else:
            spectra = sr.load_reflectances(name)
        return experiments.select_patches(spectra, patches)

    def _read_file(self, kind: str, read: Callable[..., xr.DataArray], path: Path) -> xr.DataArray:
        try:
            data = read(path, **self._overrides[kind])
        except InputError as error:
            advice = {
                name: f"use --set {kind}.{name}= with {describe_valid_values(name)}"
                for name in READER_PARAMETERS[kind]
            }
            raise ValueError(format_input_error(error, advice)) from error
        print_note(f"{path.name}: {data.attrs['inferred'] or 'nothing inferred'}")
        return data


def _is_file(name: str, built_in_names: Sequence[str]) -> bool:
    """Return whether `name` is a path, as opposed to a built-in name. Raise if it is neither."""
    if not (Path(name).exists() or name in built_in_names):
        raise ValueError(f"{name} is neither a file nor one of {', '.join(built_in_names)}.")
    return Path(name).is_file() or name not in built_in_names
