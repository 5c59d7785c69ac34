"""`specrec reconstruct`: converts photographs to spectral cubes and related outputs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from specrec_dashboard.cli import options

if TYPE_CHECKING:
    import xarray as xr

    import specrec_core as sr

_FORMAT_SUFFIXES = {"envi": ".hdr", "netcdf": ".nc", "tiff": ".tif", "zarr": ".zarr"}


@dataclass(frozen=True)
class OutputOptions:
    """Options for the files that are written with each cube."""

    master: Annotated[
        bool, typer.Option("--master", help="Also write the 16-bit ProPhoto colour master.")
    ] = False
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Also write cubes of the lower and upper bounds.")
    ] = False
    level: Annotated[float, typer.Option(help="The fraction of values within the bounds.")] = 0.9
    unfamiliar: Annotated[
        bool, typer.Option("--unfamiliar", help="Also write the mask of unfamiliar pixels.")
    ] = False
    region: Annotated[
        list[str] | None,
        typer.Option(
            help="Also write this region's mean spectrum. May be repeated.",
            metavar="[NAME=]LEFT,TOP,RIGHT,BOTTOM",
        ),
    ] = None


@options.expand_option_groups
def reconstruct(
    model: options.Model,
    photos: Annotated[
        list[Path], typer.Argument(help="Photographs. A directory's files are the channels of one.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A directory, or one .hdr, .nc, .tif or .zarr cube."),
    ] = Path(),
    cube_format: Annotated[
        str | None,
        typer.Option("--format", help="For a directory: envi (the default), netcdf, tiff or zarr."),
    ] = None,
    stack: Annotated[
        bool, typer.Option("--stack", help="The files are the channels of one photograph.")
    ] = False,
    exposure: options.Exposure = None,
    denoise: Annotated[
        bool | None,
        typer.Option(help="Smooth as far as the chart's noise calls for. By default, as fitted."),
    ] = None,
    method: options.CustomMethod = None,
    overwrite: options.Overwrite = False,
    *,
    output_options: OutputOptions,
    capture: options.CaptureOptions,
) -> None:
    """Turn photographs into spectral cubes. An invalid file does not stop the rest."""
    from specrec_core import experiments
    from specrec_dashboard.cli import diagnostics, inputs

    groups = [photos] if stack else [[photo] for photo in photos]
    cube_paths = _get_cube_paths([group[0] for group in groups], output, cube_format)
    reader, fitted = inputs.InputReader(capture), inputs.load_model(model, method)
    kwargs: dict[str, Any] = reader.read_corrections() | {"exposure": exposure, "denoise": denoise}
    failure_count = 0
    for group, cube_path in zip(groups, cube_paths, strict=True):
        try:
            with diagnostics.print_library_warnings():
                image = reader.read_photograph(group)
                image = experiments.prepare_photograph(fitted, image, force=capture.force, **kwargs)
                writers = _create_writers(fitted, image, cube_path, output_options)
                if cube_path != output:
                    output.mkdir(parents=True, exist_ok=True)
                inputs.validate_output_paths(
                    writers, [model, *photos, *reader.frame_paths], overwrite
                )
                for path, write in writers.items():
                    write(path, overwrite)
                    typer.echo(f"Saved {path}")
        except (ValueError, OSError) as error:
            if len(groups) == 1:
                raise
            failure_count += 1
            message = diagnostics.format_error(error).removeprefix(f"{group[0].name}: ")
            diagnostics.print_note(f"Skipped {group[0]}: {message}")
            continue
        for line in image.attrs["notes"]:
            diagnostics.print_note(f"{group[0].name}: {line}")
        for warning in image.attrs["warnings"]:
            diagnostics.print_warning(f"{group[0].name}: {warning}")
    if failure_count:
        raise ValueError(
            f"{failure_count} of {len(groups)} photographs could not be reconstructed."
        )


def _create_writers(
    model: sr.Method, image: xr.DataArray, path: Path, output_options: OutputOptions
) -> dict[Path, Callable[[Path, bool], object]]:
    """Return a writer for each output path. Invalid requests raise here, before any write."""
    import specrec_core as sr
    from specrec_core import experiments

    def get_output_path(name: str, suffix: str = path.suffix) -> Path:
        return path.with_name(f"{path.stem.removesuffix('_cube')}_{name}{suffix}")

    cube = experiments.reconstruct_cube(model, image)
    writers: dict[Path, Callable] = {path: partial(sr.write_cube, cube)}
    if output_options.master:
        writers[get_output_path("master", ".tif")] = partial(sr.write_image, cube)
    if output_options.intervals:
        for name, bound in experiments.reconstruct_intervals(
            model, image, output_options.level
        ).items():
            writers[get_output_path(str(name))] = partial(sr.write_cube, bound)
    if output_options.unfamiliar:
        mask = experiments.unfamiliar_mask(model, image)
        writers[get_output_path("unfamiliar", ".tif")] = partial(sr.write_mask, mask)
    if output_options.region:
        regions = experiments.region_spectra(
            model, image, _parse_regions(output_options.region), output_options.level
        )
        writers[get_output_path("regions", ".csv")] = partial(sr.write_spectra, regions["estimate"])
    return writers


def _parse_regions(texts: list[str]) -> dict[str, list[float]]:
    regions = {}
    for text in texts:
        name, _, box = text.rpartition("=")
        if (name := name.strip() or box) in regions:
            raise ValueError(f"Two regions are called {name!r}. Give each its own name.")
        regions[name] = [float(number) for number in re.findall(r"-?\d+(?:\.\d+)?", box)]
    return regions


def _get_cube_paths(photos: list[Path], output: Path, cube_format: str | None) -> list[Path]:
    """Return a distinct output path for each of `photos`."""
    from specrec_core.io.writers import CUBE_SUFFIXES

    if cube_format is not None and cube_format not in _FORMAT_SUFFIXES:
        raise ValueError(
            f"--format must be one of {', '.join(_FORMAT_SUFFIXES)}; got {cube_format!r}."
        )
    if output.suffix.lower() in CUBE_SUFFIXES:
        if len(photos) > 1:
            raise ValueError(
                f"{len(photos)} photographs cannot all become {output}. Name a directory, or add "
                "--stack if they are the channels of one."
            )
        if cube_format is not None:
            raise ValueError(f"The suffix of {output} sets the format, so omit --format.")
        return [output]
    if output.suffix[1:].isalpha() and not output.is_dir():
        raise ValueError(f"{output} must be a directory, or end in {', '.join(CUBE_SUFFIXES)}.")
    targets: dict[str, tuple[Path, Path]] = {}
    for photo in photos:
        target = output / f"{photo.absolute().stem}_cube{_FORMAT_SUFFIXES[cube_format or 'envi']}"
        key = target.name.casefold()  # Some file systems are case-insensitive.
        if key in targets:
            raise ValueError(
                f"{targets[key][0]} and {photo} would both become {target}. "
                "Rename one, or reconstruct them into different directories."
            )
        targets[key] = photo, target
    return [target for _, target in targets.values()]
