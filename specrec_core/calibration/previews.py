"""Screen-sized previews of a photograph and of its reconstruction.

`x` and `y` are the original's pixel indices, and `attrs["size"]` is its width and height.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from specrec_core.calibration.image_sampling import (
    as_photograph,
    downsample_by_stride,
    is_clipped,
    render_thumbnail,
)
from specrec_core.calibration.preprocessing import prepare_photograph
from specrec_core.colour.colorimetry import has_colour
from specrec_core.colour.rendering import to_srgb
from specrec_core.methods.base import Method
from specrec_core.methods.protocols import SupportsInterval, SupportsUnfamiliar


def preview_photograph(image: xr.DataArray, longest: int = 2000) -> xr.Dataset:
    """Downsample a photograph for display. Its colours are approximate.

    Parameters
    ----------
    image : (y, x, channel)
    longest : the maximum number of pixels along either side

    Returns
    -------
    preview : a (y, x, rgb) `picture` of bytes

    >>> from specrec_core import experiments as ex
    >>> ex.preview_photograph(ex.load_example("chart"), 240)["picture"].shape
    (160, 240, 3)
    """
    picture = render_thumbnail(downsample_by_stride(as_photograph(image), longest))
    return _build_preview(image, {"picture": picture})


def check_preview_size(image: xr.DataArray, longest: int) -> None:
    """Raise ValueError if downsampling `image` to `longest` pixels leaves one row or column."""
    width, height = image.sizes["x"], image.sizes["y"]
    stride = -(-max(width, height) // longest)
    if min(width, height) <= stride:
        raise ValueError(
            f"A photograph of {width} × {height} pixels is too narrow to show: each side needs at "
            f"least {stride + 1} pixels."
        )


def preview_cube(
    model: Method, image: xr.DataArray, longest: int = 640, **settings: Any
) -> xr.Dataset:
    """Compute every nth pixel of `reconstruct_cube`.

    Parameters
    ----------
    model, image, **settings : as for `reconstruct_cube`
    longest : the maximum number of pixels along either side

    Returns
    -------
    preview : the `cube`, its `responses`, a `picture` under D65 and the `clipped` mask. A method
        with `unfamiliar`, such as `Auto`, adds that mask. `attrs` are the cube's, with each list
        joined into one string

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> ex.preview_cube(model, ex.load_example("painting"), 240)["cube"].shape
    (160, 240, 31)
    """
    image = as_photograph(image).chunk()
    check_preview_size(image, longest)
    responses = downsample_by_stride(prepare_photograph(model, image, **settings), longest)
    cube = model.predict(responses)
    if has_colour(cube):
        picture = (255 * to_srgb(cube)).fillna(0).round().astype(np.uint8)
    else:
        picture = render_thumbnail(cube)
    variables: dict[str, Any] = {"cube": cube, "responses": responses, "picture": picture}
    if isinstance(model, SupportsUnfamiliar):
        variables["unfamiliar"] = model.unfamiliar(responses)
    variables["clipped"] = (
        ("y", "x"),
        is_clipped(downsample_by_stride(image, longest).values, image),
    )
    attrs = {key: responses.attrs[key] for key in ("method", "limits", "provenance")}
    attrs |= {key: " ".join(responses.attrs[key]) for key in ("warnings", "notes")}
    return _build_preview(image, variables).assign_attrs(cube.attrs | attrs)


def spectra_at(
    model: Method, preview: xr.Dataset, points: Sequence[Sequence[float]] | None = None
) -> xr.Dataset:
    """Return the spectra at `points` of a preview.

    Parameters
    ----------
    model : the one that made the preview
    preview : from `preview_cube`
    points : (x, y) in the photograph's pixels. By default, three along the middle row

    Returns
    -------
    spectra : along `patch`, the `estimate` at the nearest previewed pixel. A method with
        `interval`, such as `Auto`, adds the `lower` and `upper` bounds of its 90% interval

    >>> from specrec_core import experiments as ex
    >>> model = ex.calibrate(ex.chart_from_photograph(ex.load_example("chart")), "pca")
    >>> preview = ex.preview_cube(model, ex.load_example("painting"))
    >>> ex.spectra_at(model, preview, [(10, 20)])["patch"].item()
    '1 (x 10, y 20)'
    """
    width, height = preview.attrs["size"]
    if points is None:
        points = [(fraction * width, 0.5 * height) for fraction in (0.3, 0.5, 0.7)]
    x, y = np.array(points, dtype=float).reshape(-1, 2).T
    if not ((x >= 0) & (x <= width) & (y >= 0) & (y <= height)).all():
        raise ValueError(f"points must lie within the {width} × {height} photograph; got {points}.")
    indexers = {"x": xr.Variable("patch", x), "y": xr.Variable("patch", y)}
    spectra = preview.drop_vars("picture").sel(indexers, method="nearest").rename(cube="estimate")
    if isinstance(model, SupportsInterval):
        spectra = spectra.assign(model.interval(spectra["responses"], level=0.9))
    coordinates = zip(spectra["x"].values, spectra["y"].values, strict=True)
    labels = [f"{n} (x {x}, y {y})" for n, (x, y) in enumerate(coordinates, 1)]
    return spectra.assign_coords(patch=labels)


def _build_preview(image: xr.DataArray, variables: dict[str, Any]) -> xr.Dataset:
    return xr.Dataset(variables, attrs={"size": [image.sizes["x"], image.sizes["y"]]})
