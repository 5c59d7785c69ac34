"""`specrec fit` and `specrec evaluate`: calibrate on one chart, and score on another."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from specrec_dashboard.cli import options

if TYPE_CHECKING:
    import xarray as xr

    import specrec_core as sr

_MAX_TABLE_ROWS = 40


@options.expand_option_groups
def fit(
    spectra: options.Spectra = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.")] = Path(
        "model.nc"
    ),
    method: Annotated[
        str, typer.Option(help="auto, pseudoinverse, bootstrap, aplus…, or your MODULE:FACTORY.")
    ] = "auto",
    wavelengths: Annotated[
        str, typer.Option(help="The bands to estimate, in nm.", metavar="FIRST:LAST:STEP")
    ] = "400:700:10",
    save: Annotated[bool, typer.Option(help="With --no-save, the method is only checked.")] = True,
    overwrite: options.Overwrite = False,
    *,
    source: options.ChartOptions,
    capture: options.CaptureOptions,
    reporting: options.ReportOptions,
) -> None:
    """Calibrate on a chart, check each patch by a fit without it, and save the model."""
    import specrec_core as sr
    from specrec_core.methods.registry import import_method
    from specrec_dashboard.cli.diagnostics import print_library_warnings
    from specrec_dashboard.cli.inputs import InputReader, validate_output_paths
    from specrec_dashboard.state.input_parsing import parse_bands

    bands, reader, method = parse_bands(wavelengths), InputReader(capture), import_method(method)
    outputs = [path for path in (output if save else None, reporting.report) if path]
    validate_output_paths(outputs, [spectra, *source.paths, *reader.frame_paths], overwrite)
    with print_library_warnings():
        camera = reader.read_camera(source, bands)
        chart = reader.read_chart(source, spectra, camera, bands)
        if save:
            _require_saveable(sr.make_method(method, chart.sizes["channel"], camera))
        model = sr.experiments.calibrate(chart, method, camera, capture.force)
    check = sr.experiments.calibration_check(model)
    _print_check(check)
    typer.echo(getattr(model, "approach_", f"Method: {model.label}."))
    if save:
        model.save(output, overwrite)
        typer.echo(f"Saved {output}")
    _report_check(model, None, reporting, overwrite)


@options.expand_option_groups
def evaluate(
    model: options.Model,
    spectra: options.Spectra = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    exposure: options.Exposure = None,
    method: options.CustomMethod = None,
    overwrite: options.Overwrite = False,
    *,
    source: options.ChartOptions,
    capture: options.CaptureOptions,
    reporting: options.ReportOptions,
) -> None:
    """Compare a model's estimates with the measured spectra of another chart."""
    from specrec_core import experiments
    from specrec_dashboard.cli.diagnostics import print_library_warnings
    from specrec_dashboard.cli.inputs import InputReader, load_model, validate_output_paths

    reader, outputs = InputReader(capture), [reporting.report] if reporting.report else []
    validate_output_paths(outputs, [model, spectra, *source.paths, *reader.frame_paths], overwrite)
    fitted_model = load_model(model, method)
    with print_library_warnings():
        bands = fitted_model.wavelengths_
        chart = reader.read_chart(source, spectra, reader.read_camera(source, bands), bands)
        check = experiments.verify(fitted_model, chart, exposure, capture.force)
    if as_json:
        typer.echo(json.dumps(_convert_to_json(check), indent=2))
    else:
        _print_check(check)
    _report_check(fitted_model, check, reporting, overwrite)


def _require_saveable(method: sr.Method) -> None:
    try:
        method.require_saveable()
    except ValueError as error:
        problem = getattr(error, "problem", error)
        raise ValueError(f"{problem} To check it without saving, add --no-save.") from error


def _report_check(
    model: sr.Method,
    verification: xr.Dataset | None,
    reporting: options.ReportOptions,
    overwrite: bool,
) -> None:
    """Print warnings, write the report, and exit with status 1 if a limit is exceeded."""
    from specrec_core import experiments
    from specrec_dashboard.cli.diagnostics import print_note, print_warning
    from specrec_dashboard.report.calibration import write_calibration_report

    check = experiments.calibration_check(model) if verification is None else verification
    for warning in check.attrs["warnings"]:
        print_warning(warning)
    if reporting.report:
        write_calibration_report(model, reporting.report, verification, reporting.limits, overwrite)
        print_note(f"Saved {reporting.report}")
    verdicts = experiments.judge(check, **reporting.limits).to_dataframe()
    for name, row in verdicts.iterrows():
        outcome = "Passed" if row["passed"] else "FAILED"
        print_note(
            f"{outcome}: {name} ΔE2000 under D50 is {row['value']:.2f}, limit {row['limit']:g}"
        )
    if not verdicts["passed"].all():
        raise typer.Exit(1)


def _print_check(check: xr.Dataset) -> None:
    from specrec_core.experiments import LIMITS, summarise

    table = check[["rmse", "delta_e", "fault"]].to_dataframe()
    heading = "Patch"
    if len(table) > _MAX_TABLE_ROWS:
        heading, table = "Worst patches", table.sort_values("rmse", ascending=False)[:10]
    width = max(len(str(name)) for name in (heading, *table.index))
    typer.echo(f"{heading:{width}}  RMS error  ΔE2000")
    for row in table.itertuples():
        errors = f"  {row.fault}, left out" if row.fault else f"{row.rmse:9.4f}  {row.delta_e:6.2f}"
        typer.echo(f"{row.Index!s:{width}}  {errors.replace('nan', '  –')}")
    typer.secho(summarise(check), bold=True)
    typer.echo(LIMITS)


def _convert_to_json(check: xr.Dataset) -> dict[str, Any]:
    def convert_number(value: Any) -> float | None:
        return None if math.isnan(value) else float(value)

    errors = {"rmse": check["rmse"], "delta_e2000": check["delta_e"]}
    return {
        "mean": {name: convert_number(values.mean()) for name, values in errors.items()},
        "worst": {name: convert_number(values.max()) for name, values in errors.items()},
        "delta_e2000_d50": {
            name: convert_number(value) for name, value in check["statistics"].to_series().items()
        },
        "patches": [
            {"name": str(patch), "clipped": bool(check["clipped"].values[i])}
            | {"fault": str(check["fault"].values[i]) or None}
            | {name: convert_number(values.values[i]) for name, values in errors.items()}
            for i, patch in enumerate(check["patch"].values)
        ],
        "warning": check.attrs["warning"] or None,
        "warnings": check.attrs["warnings"],
        "limits": check["limits"].item(),
    }
