"""Build a chart Dataset of responses and spectra from a photograph, a table or a camera.

Besides the documented values, `attrs` has three records: `conditions` (CaptureConditions),
`inputs` (a list of InputFile) and `settings` (ChartSettings).
"""

from dataclasses import replace

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from specrec_core._utils.validation import require_dim
from specrec_core.calibration.camera_model_fit import MAX_MISFIT, MIN_PATCH_COUNT, find_best_match
from specrec_core.calibration.channel_alignment import (
    apply_warps,
    describe_warps,
    estimate_warps,
    should_align,
)
from specrec_core.calibration.chart_detection import detect_chart
from specrec_core.calibration.chart_geometry import sort_corners_clockwise
from specrec_core.calibration.chart_inspection import (
    ChartInspection,
    inspect_chart,
    list_inspection_warnings,
)
from specrec_core.calibration.errors import describe_input
from specrec_core.calibration.frame_correction import (
    Frames,
    compute_responses,
    get_encoding_attrs,
    orient_and_validate_frames,
    read_capture_conditions,
)
from specrec_core.calibration.image_sampling import downsample_by_stride, render_thumbnail
from specrec_core.calibration.patch_sampling import PatchSamples, sample_patches
from specrec_core.calibration.provenance import list_frame_files, list_input_files
from specrec_core.calibration.records import (
    Alignment,
    CaptureConditions,
    ChartGeometry,
    ChartSettings,
    InputFile,
    SensorSimulation,
)
from specrec_core.calibration.reference_spectra import (
    AVERAGE_SPECTRA_WARNING,
    is_average_colorchecker,
    list_grid_shapes,
    match_spectra_to_table,
    resolve_spectra,
)
from specrec_core.calibration.region_statistics import compute_patch_means
from specrec_core.camera import Camera
from specrec_core.spectra import VISIBLE

_THUMBNAIL_SIZE = 400
_DEFAULT_NOISE, _DEFAULT_BITS = 0.01, 12
_SIMULATED_PIXEL_COUNT = 16


def chart_from_photograph(
    image: xr.DataArray,
    spectra: xr.DataArray | None = None,
    corners: ArrayLike | None = None,
    rows: int | None = None,
    columns: int | None = None,
    *,
    dark: xr.DataArray | None = None,
    flat: xr.DataArray | None = None,
    wavelengths: ArrayLike = VISIBLE,
    align: bool | None = None,
) -> xr.Dataset:
    """Detect a chart, sample the centre of each patch, and validate it against the spectra.

    The chart may be rotated, mirrored or in perspective, and listed by row or by column.

    Parameters
    ----------
    image : (y, x, channel), from `read_image`
    spectra : (patch, wavelength). By default, the average ColorChecker's
    corners : the four outer (x, y) corners of the corner patches, in any order. By default, they
        are detected
    rows, columns : by default, inferred from the number of spectra
    dark, flat : a dark frame and a flat field, as for `correct`
    wavelengths : those to estimate, in nanometres
    align : whether to register the channels. By default, true for stacked files

    Returns
    -------
    chart : each patch's `spectra`, linear `responses`, `pixels`, `outline`, `clipped` flag and
        `fault`, which is empty unless it is excluded; and a `picture`. `attrs` has the `corners`,
        `rows`, `columns`, `layout`, `notes` and `warnings`. `attrs["warning"]` is empty unless the
        responses clearly do not match the spectra

    >>> from specrec_core import experiments
    >>> chart = experiments.chart_from_photograph(experiments.load_example("chart"))
    >>> chart.attrs["layout"]
    "4 rows of 6; 'dark skin' is at the top left, and the spectra are listed by rows"
    """
    frames = orient_and_validate_frames(image, dark, flat)
    image, spectra = frames["photograph"], resolve_spectra(spectra, wavelengths)
    shapes = list_grid_shapes(spectra, rows, columns)
    warps, alignment = None, Alignment.from_attrs(image.attrs)
    if should_align(image, align):
        warps = estimate_warps(compute_responses(frames, None, None))
        alignment = describe_warps(warps, image)
    detection = None
    if corners is None:
        aligned = image if warps is None else apply_warps(image, warps)
        detection = detect_chart(aligned, spectra, shapes)
        corners = detection.corners.round(1)
        shapes = [shape for shape in shapes if set(shape) == set(detection.shape)]
    corners = sort_corners_clockwise(corners)
    patches = sample_patches(frames, warps, corners, shapes, spectra)
    geometry = ChartGeometry(corners.tolist(), *patches.shape, is_detected=detection is not None)
    source = describe_input("photograph", image)
    mismatch = _describe_mismatch(patches, source, spectra, geometry.is_detected)
    centres = patches.outlines.mean(axis=1)
    inspection = inspect_chart(patches.frames, spectra, patches.is_clipped, centres, not mismatch)
    conditions, inputs = read_capture_conditions(frames), list_frame_files(frames)
    chart = _build_chart(inspection, image["channel"].values, spectra, source, conditions, inputs)
    if (
        detection
        and np.prod(detection.lattice_shape) > 2 * len(spectra)
        and is_average_colorchecker(spectra)
    ):
        chart.attrs["warnings"].append(
            "These 24 patches are part of a chart of {} × {}, whose paints may not be a "
            "ColorChecker Classic's. Give its own spectra.".format(*detection.lattice_shape)
        )
    margin = 0.12 * np.ptp(corners, axis=0).max()
    box = np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin])
    return chart.assign(
        as_read=_stack_frames(patches.frames),
        outline=(("patch", "corner", "xy"), patches.outlines),
        picture=render_thumbnail(downsample_by_stride(image, _THUMBNAIL_SIZE, box)),
    ).assign_attrs(
        corners=corners.tolist(),
        rows=geometry.rows,
        columns=geometry.columns,
        layout=patches.layout,
        warning=mismatch,
        notes=[alignment.summary] if alignment else [],
        settings=replace(chart.attrs["settings"], geometry=geometry, alignment=alignment),
    )


def chart_from_responses(
    responses: xr.DataArray, spectra: xr.DataArray | None = None, wavelengths: ArrayLike = VISIBLE
) -> xr.Dataset:
    """Pair a table of responses with spectra, and validate it like a photograph.

    Parameters
    ----------
    responses : (patch, channel), matched by name, or by order if they have no names
    spectra : (patch, wavelength). By default, the average ColorChecker's
    wavelengths : those to estimate, in nanometres

    Returns
    -------
    chart : as from `chart_from_photograph`, without pixels or a picture

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import chart_from_responses
    >>> spectra = sr.load_reflectances("colorchecker24")
    >>> encoded = 255 * sr.load_camera().capture(spectra) ** (1 / 2.2)
    >>> chart_from_responses(encoded, spectra).attrs["settings"]["tone curve"]["name"]
    'gamma 2.2'
    """
    for dim in ("patch", "channel"):
        require_dim(responses, dim, "responses")
    spectra, layout = match_spectra_to_table(responses, resolve_spectra(spectra, wavelengths))
    values = responses.transpose("patch", "channel").values.astype(float)
    source, mismatch = describe_input("table", responses), ""
    if len(values) >= MIN_PATCH_COUNT and find_best_match(values[None], spectra)[1] > MAX_MISFIT:
        mismatch = (
            f"The spectra do not match the {source} when {layout}. "
            f"Check that it has the same patches as the {describe_input('spectra', spectra)}."
        )
    channels = responses["channel"].values
    image = xr.DataArray(values[:, None], {"channel": channels}, ("y", "x", "channel"))
    frames = {"photograph": image.assign_attrs(responses.attrs)}
    inspection = inspect_chart(frames, spectra, np.zeros(len(values), bool), None, not mismatch)
    conditions = CaptureConditions(encoding_attrs=get_encoding_attrs(frames))
    inputs = list_input_files({"responses": responses})
    chart = _build_chart(inspection, channels, spectra, source, conditions, inputs)
    chart["as_read"] = _stack_frames(frames)
    return chart.drop_vars("pixels").assign_attrs(layout=layout, warning=mismatch)


def chart_from_camera(
    camera: Camera,
    spectra: xr.DataArray | None = None,
    wavelengths: ArrayLike = VISIBLE,
    *,
    noise: float | None = None,
    bits: int | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate a chart's pixels on a real sensor. A perfect white reads 1 in the strongest channel.

    Parameters
    ----------
    camera : the sensitivities and the illuminant
    spectra : (patch, wavelength). By default, the average ColorChecker's
    wavelengths : those to estimate, in nanometres
    noise : the shot noise at white. By default the camera's, or 0.01 if it has none
    bits : by default the camera's, or 12 if it has none. 0 disables quantisation
    seed : of the noise

    Returns
    -------
    chart : as from `chart_from_photograph`. It is cross-validated on single noisy pixels

    >>> import specrec_core as sr
    >>> from specrec_core.experiments import chart_from_camera
    >>> chart_from_camera(sr.load_camera(), noise=0.02).attrs["layout"]
    'simulated with 2% noise and 12 bits, with a perfect white reading 1 in the strongest channel'
    """
    spectra = resolve_spectra(spectra, wavelengths)
    if noise is None:
        noise = camera.noise if camera.noise or camera.read_noise else _DEFAULT_NOISE
    bits = (camera.bits or _DEFAULT_BITS) if bits is None else bits
    sensor = camera.resample(wavelengths).replace(noise=noise, bits=bits or None)
    pixels = sensor.capture(spectra.expand_dims(pixel=_SIMULATED_PIXEL_COUNT, axis=1), seed)
    is_clipped = bool(bits) & ((pixels.values == 1).any(axis=2).mean(axis=1) > 0.5)
    is_masked = np.isnan(pixels.values).any(axis=(1, 2))
    faults = np.select([is_clipped, is_masked], ["clipped", "masked"], "")
    chart = _build_chart(
        ChartInspection(pixels.values, faults),
        pixels["channel"].values,
        spectra,
        "simulation",
        CaptureConditions(has_flat_field=False, is_simulated=True),
        list_input_files({"camera": camera.sensitivities}),
    )
    simulation = SensorSimulation(noise, sensor.read_noise, sensor.bits, seed)
    return chart.assign_attrs(
        layout=f"simulated with {100 * noise:g}% noise and {bits or 'unlimited'} bits, with a "
        "perfect white reading 1 in the strongest channel",
        settings=replace(chart.attrs["settings"], simulation=simulation),
    )


def recompute_responses(chart: xr.Dataset, target: CaptureConditions) -> xr.DataArray:
    """Return the responses of `chart` with the tone curve and primaries of `target`."""
    conditions: CaptureConditions = chart.attrs["conditions"]
    is_same = (conditions.tone_curve, conditions.primaries) == (target.tone_curve, target.primaries)
    if "as_read" not in chart or is_same:
        return chart["responses"]
    frames = {
        role: xr.DataArray(pixels, dims=("y", "x", "channel"), attrs=attrs)
        for (role, attrs), pixels in zip(
            conditions.encoding_attrs.items(), chart["as_read"].values, strict=True
        )
    }
    pixels = compute_responses(frames, target.tone_curve, target.primaries)
    return chart["responses"].copy(data=compute_patch_means(pixels.values))


def _build_chart(
    inspection: ChartInspection,
    channels: NDArray,
    spectra: xr.DataArray,
    source: str,
    conditions: CaptureConditions,
    inputs: list[InputFile],
) -> xr.Dataset:
    pixels, faults, tone_curve, _ = inspection
    names = spectra["patch"].values
    is_assumed = is_average_colorchecker(spectra) and not conditions.is_simulated
    warnings = [AVERAGE_SPECTRA_WARNING] if is_assumed else []
    settings = ChartSettings(
        "average ColorChecker" if is_assumed else f"{names[0]}..{names[-1]}",
        {str(name): str(fault) for name, fault in zip(names, faults, strict=True) if fault},
        tone_curve,
    )
    attrs = {
        "warning": "",
        "warnings": warnings + list_inspection_warnings(inspection, names, source),
        "notes": [],
        "inputs": inputs + list_input_files({"spectra": spectra}),
        "settings": settings,
        "conditions": replace(conditions, tone_curve=tone_curve),
    }
    spectra = spectra.copy(deep=False)
    spectra.attrs.pop("paths", None)  # A download from a server must not expose its paths.
    variables = {
        "spectra": spectra,
        "responses": (("patch", "channel"), compute_patch_means(pixels)),
        "pixels": (("patch", "pixel", "channel"), pixels),
        "clipped": ("patch", faults == "clipped"),
        "fault": ("patch", faults),
    }
    return xr.Dataset(variables, {"channel": channels}, attrs)


def _stack_frames(frames: Frames) -> xr.Variable:
    return xr.Variable(("frame", "patch", "pixel", "channel"), np.array([*frames.values()]))


def _describe_mismatch(
    patches: PatchSamples, source: str, spectra: xr.DataArray, is_detected: bool
) -> str:
    """Return why the samples are unreliable, or "" if they are not."""
    if MAX_MISFIT < patches.misfit < np.inf:
        name = describe_input("spectra", spectra)
        if is_average_colorchecker(spectra):
            name = "spectra of an average ColorChecker"
        geometry_advice = "" if is_detected else "the corners, the rows and columns, and "
        flat_advice = " Check the flat field too." if "flat" in patches.frames else ""
        return (
            f"The spectra do not match the {source}, however the chart is turned. "
            f"Check {geometry_advice}that the {name} are this chart's, in order.{flat_advice}"
        )
    if patches.crosses_borders:
        return (
            f"In the {source}, the sampled squares cross the borders of their patches. Put the "
            "corners on the outer corners of the four corner patches, not on the chart's frame."
        )
    return ""
