"""Option groups that `fit`, `evaluate` and `reconstruct` share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Model = Annotated[Path, Argument(help="A model that `specrec fit` wrote.")]
Spectra = Annotated[
    str | None,
    Argument(help="The measured spectra, by file or name. By default an average ColorChecker's."),
]
CustomMethod = Annotated[
    str | None, Option(help="The MODULE:FACTORY that the model was fitted with, if it is yours.")
]
Exposure = Annotated[
    float | None, Option(help="The exposure as a multiple of the calibration chart's.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]


@dataclass(frozen=True)
class CaptureOptions:
    """Options for reading and correcting photographs."""

    dark: Annotated[
        list[Path] | None, Option(help="A dark frame, taken with the lens capped.", metavar="PATH")
    ] = None
    flat: Annotated[
        list[Path] | None, Option(help="A flat field: an even white board.", metavar="PATH")
    ] = None
    align: Annotated[
        bool | None, Option(help="Align the channels. Stacked files are aligned by default.")
    ] = None
    overrides: Annotated[
        list[str] | None,
        Option(
            "--set",
            help="Override what was inferred, as in spectra.scale=percent.",
            metavar="FILE.NAME=VALUE",
        ),
    ] = None
    force: Annotated[
        bool, Option("--force", help="Continue, with a warning, even if the files do not match.")
    ] = False


@dataclass(frozen=True)
class ChartOptions:
    """Options for the source of a chart's responses."""

    photo: Annotated[
        list[Path] | None,
        Option(help="The photograph. Repeat it, or name a directory, to stack.", metavar="PATH"),
    ] = None
    corners: Annotated[
        str | None,
        Option(help="The corner patches' outer corners. Found if not given.", metavar='"X,Y ×4"'),
    ] = None
    rows: Annotated[int | None, Option(help="The chart's rows.")] = None
    columns: Annotated[int | None, Option(help="The chart's columns.")] = None
    patches: Annotated[
        str | None, Option(help="Which spectra to use, by name or position.", metavar="FIRST..LAST")
    ] = None
    responses: Annotated[
        Path | None, Option(help="A table of camera responses, matched by patch name.")
    ] = None
    camera: Annotated[
        str | None,
        Option(help="Sensitivities, by file or name. Alone, they simulate the responses."),
    ] = None
    illuminant: Annotated[
        str | None, Option(help="The illuminant for --camera: a file, or a name such as D50.")
    ] = None
    cut_camera: Annotated[
        bool, Option("--cut-camera", help="No light outside the wavelengths reaches the sensor.")
    ] = False
    noise: Annotated[
        float | None, Option(min=0, help="A simulation's shot noise at white.  [default: 0.01]")
    ] = None
    bits: Annotated[
        int | None, Option(min=0, help="A simulation's bit depth, or 0 for exact.  [default: 12]")
    ] = None

    @property
    def paths(self) -> list[Path | str | None]:
        return [*(self.photo or ()), self.responses, self.camera, self.illuminant]


@dataclass(frozen=True)
class ReportOptions:
    """Options for the report and error limits of a check. An exceeded limit gives exit status 1."""

    report: Annotated[Path | None, Option(help="Also write an HTML report to this file.")] = None
    max_mean: Annotated[
        float | None, Option(min=0, help="Fail if the mean ΔE2000 under D50 is above this.")
    ] = None
    max_p90: Annotated[float | None, Option(min=0, help="The same for the 90th percentile.")] = None
    max_worst: Annotated[float | None, Option(min=0, help="The same for the worst patch.")] = None

    @property
    def limits(self) -> dict[str, float | None]:
        return {"mean": self.max_mean, "p90": self.max_p90, "worst": self.max_worst}


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Expose each field of the dataclass parameters of `command` as a Typer option."""
    signature = inspect.signature(command)
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if is_dataclass(parameter.annotation)
    }

    @wraps(command)
    def wrapper(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    parameters = [value for name, value in signature.parameters.items() if name not in groups]
    for group in groups.values():
        parameters += inspect.signature(group).parameters.values()
    keyword_only = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(wrapper)["__signature__"] = signature.replace(parameters=keyword_only)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in keyword_only}
    return wrapper
