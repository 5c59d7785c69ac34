"""Synthetic chart photographs: any grid, in perspective, on a cluttered background."""

import cv2
import numpy as np
import xarray as xr
from PIL import Image

import specrec_core as sr


def render_clutter(size, channel_count, rng):
    """Return overlapping squares and discs of random colours, on a smooth random background."""
    background = cv2.resize(rng.uniform(0.1, 0.5, (30, 40)), size, interpolation=cv2.INTER_CUBIC)
    labels = np.zeros(size[::-1], np.uint8)
    for label in range(1, 120):
        corner, side = rng.uniform(0, size).astype(int), int(rng.uniform(0.01, 0.08) * size[0])
        if label % 2:
            cv2.rectangle(labels, corner, corner + side, label, -1)
        else:
            cv2.circle(labels, corner, side // 2, label, -1)
    colours = rng.uniform(0.02, 0.8, (120, 1)) * rng.uniform(0.5, 1, (120, channel_count))
    image = np.where(labels[..., None] > 0, colours[labels], background[..., None])
    return image.astype(np.float32)


def render_chart(
    responses,
    rows,
    columns,
    *,
    size=(640, 480),
    span=0.6,
    rotation=0,
    tilt=0,
    fill=0.82,
    frame_level=0.03,
    aspect=1,
    is_round=False,
    noise=0.005,
    falloff=0,
    blur=0.7,
    seed=0,
):
    """Return (photograph, patch centres). `span` is the chart's diagonal over the image height."""
    rng, values = np.random.default_rng(seed), np.asarray(responses, np.float32)
    extent = np.array([columns * aspect, rows])
    roll, pitch = np.radians([rotation, tilt])
    rotate = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    to_image = np.eye(3)
    to_image[:2, :2] = rotate * [aspect, 1] / np.hypot(*extent)
    to_image[:2, 2] = -to_image[:2, :2] @ [columns / 2, rows / 2]
    to_image = np.array([[1, 0, 0], [0, np.cos(pitch), 0], [0, np.sin(pitch) / 1.5, 1]]) @ to_image
    centre = np.array(size) * (0.5 + max(0.8 - span, 0) * rng.uniform(-0.4, 0.4, 2))
    zoom = span * size[1]
    to_image = np.array([[zoom, 0, centre[0]], [0, zoom, centre[1]], [0, 0, 1]]) @ to_image
    y, x = np.indices(size[::-1]) + 0.5
    u, v, w = np.tensordot(np.linalg.inv(to_image), [x, y, np.ones_like(x)], 1)
    u, v = u / w, v / w
    image = render_clutter(size, values.shape[1], rng)
    overhang = np.maximum(np.abs(u - columns / 2) - columns / 2, np.abs(v - rows / 2) - rows / 2)
    image[overhang < 0.4] = frame_level * values.max(axis=0)
    distance = (np.hypot if is_round else np.maximum)(np.abs(u % 1 - 0.5), np.abs(v % 1 - 0.5))
    is_patch = (overhang < 0) & (distance <= fill / 2)
    image[is_patch] = values[columns * v[is_patch].astype(int) + u[is_patch].astype(int)]
    image *= (1 - falloff * x / size[0])[..., None]
    image = np.atleast_3d(cv2.GaussianBlur(image, (0, 0), blur))
    image += noise * np.sqrt(image + 0.01) * rng.standard_normal(image.shape, np.float32)
    cells = np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5
    centres = cv2.perspectiveTransform(cells[None], to_image)[0]
    coords = {"channel": responses["channel"].values}
    return xr.DataArray(image, coords, ("y", "x", "channel")), centres


def render_borderless_chart(responses, rows, columns, noise=0.002):
    """Return an image that 20-pixel patches fill, in row-major order."""
    grid = responses.values.reshape(rows, columns, -1).repeat(20, 0).repeat(20, 1)
    grid = grid + np.random.default_rng(0).normal(0, noise, grid.shape)
    return xr.DataArray(grid, {"channel": responses.channel}, ("y", "x", "channel"))


def get_image_corners(image):
    height, width = image.shape[:2]
    return [(0, 0), (width, 0), (width, height), (0, height)]


def write_and_read_8_bit(image, path, **options):
    Image.fromarray(np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8)).save(path, **options)
    return sr.read_image(path)
