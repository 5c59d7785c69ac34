"""Rotation and mirroring of images by EXIF orientation code."""

from typing import Any

import xarray as xr

_INVERSE_ORIENTATIONS = {6: 8, 8: 6}  # Every other orientation is its own inverse.


def apply_orientation(pixels: Any, orientation: int) -> Any:
    """Return a view of stored `pixels`, (y, x, band), in display orientation."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    y_step = -1 if orientation in (3, 4, 7, 8) else 1
    x_step = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::y_step, ::x_step]


def match_orientation(frame: xr.DataArray, image: xr.DataArray) -> xr.DataArray:
    """Reorient a dark or flat `frame` so that it covers the same sensor pixels as `image`.

    `frame` is returned unchanged unless `read_image` applied different orientations to the two.
    """
    sources, targets = _list_channel_orientations(frame), _list_channel_orientations(image)
    if sources == targets or len(sources) != len(targets):
        return frame
    pixels = frame.transpose("y", "x", "channel").data
    planes = []
    for channel, (source, target) in enumerate(zip(sources, targets, strict=True)):
        stored = apply_orientation(
            pixels[..., [channel]], _INVERSE_ORIENTATIONS.get(source, source)
        )
        planes.append(xr.DataArray(apply_orientation(stored, target), dims=("y", "x", "channel")))
    reoriented = xr.concat(planes, "channel").assign_coords(frame["channel"].coords)
    layout = {key: image.attrs[key] for key in ("orientation", "channels_per_file")}
    return reoriented.assign_attrs(frame.attrs | layout)


def _list_channel_orientations(image: xr.DataArray) -> list[int]:
    files = zip(
        image.attrs.get("orientation", ()), image.attrs.get("channels_per_file", ()), strict=True
    )
    orientations = [orientation for orientation, count in files for _ in range(count)]
    if len(set(orientations)) == 1:  # Still valid if some channels were dropped after reading.
        return orientations[:1] * image.sizes["channel"]
    return orientations
