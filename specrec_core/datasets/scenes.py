"""Procedural rendering of synthetic hyperspectral scenes from measured spectra."""

import numpy as np
import xarray as xr

from specrec_core._utils.validation import get_wavelengths, make_quantity_attrs
from specrec_core.datasets.catalogue import load_reflectances
from specrec_core.equations import Array

SCENES = ("garden", "marbles")
_LIGHT_DIRECTION = np.array([-0.45, -0.5, 0.74])  # (y, x, towards the camera)


def load_scene(name: str = "garden", shape: tuple[int, int] = (256, 384)) -> xr.DataArray:
    """Render a synthetic scene from the measured `leaves`, `flowers` and `soils`.

    Parameters
    ----------
    name : {"garden", "marbles"}
    shape : (int, int)
        Height and width in pixels.

    Returns
    -------
    DataArray (y, x, wavelength)
        Reflectance on `VISIBLE`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.load_scene("garden", (32, 48)).shape
    (32, 48, 31)
    """
    if name == "garden":
        return _render_garden(shape).rename(name)
    if name == "marbles":
        materials = load_reflectances("flowers", "soils")
        return synthetic_scene(materials, seed=3, shape=shape).rename(name)
    raise ValueError(f"Unknown scene {name!r}. Choose from {', '.join(SCENES)}.")


def synthetic_scene(
    materials: xr.DataArray, seed: int = 0, shape: tuple[int, int] = (128, 128)
) -> xr.DataArray:
    """Render marbles on a tiled floor from the given spectra.

    Parameters
    ----------
    materials : DataArray (patch, wavelength)
        The surfaces' reflectances.
    seed : int
        Chooses the layout and the materials.
    shape : (int, int)
        Height and width in pixels.

    Returns
    -------
    DataArray (y, x, wavelength)
        Reflectance on the materials' wavelengths.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.synthetic_scene(sr.load_reflectances("cie99"), shape=(32, 48)).shape
    (32, 48, 31)
    """
    canvas = _Canvas(shape, get_wavelengths(materials), seed)
    palette = materials.transpose(..., "wavelength").values.reshape(-1, len(canvas.wavelengths))
    rng = canvas.rng
    rows, columns = (np.arange(size) * 4 // canvas.pixels_per_unit for size in shape)
    tiles = rng.choice(palette, (rows[-1] + 1, columns[-1] + 1))
    canvas.cube[:] = tiles[rows[:, None], columns] * (0.6 + 0.3 * canvas.texture[..., None])
    for centre in canvas.sample_centres(0.24):
        radius = rng.uniform(0.07, 0.12)
        canvas.draw_dome(
            centre, (radius, radius), rng.uniform(0, 7), rng.choice(palette, 2), gloss=0.4
        )
    return canvas.build_scene()


def training_scenes(
    count: int = 16, seed: int = 0, shape: tuple[int, int] = (64, 64)
) -> xr.DataArray:
    """Render synthetic scenes that share no spectrum with `load_scene`'s.

    Their materials come from `aces190`, `cie99` and `built`, in equal proportions.

    Parameters
    ----------
    count : int
        The number of scenes.
    seed : int
        Chooses the layouts and the materials.
    shape : (int, int)
        Height and width in pixels.

    Returns
    -------
    DataArray (scene, y, x, wavelength)
        Reflectance on `VISIBLE`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.training_scenes(2).shape
    (2, 64, 64, 31)
    """
    rng = np.random.default_rng(seed)
    sets = [load_reflectances(name) for name in ("aces190", "cie99", "built")]
    scenes = []
    for _ in range(count):
        samples = [spectra[rng.choice(len(spectra), 99, replace=False)] for spectra in sets]
        scenes.append(synthetic_scene(xr.concat(samples, "patch"), int(rng.integers(2**32)), shape))
    return xr.concat(scenes, "scene").rename("training scenes")


def _render_garden(shape: tuple[int, int]) -> xr.DataArray:
    soils, leaves, flowers = (load_reflectances(name) for name in ("soils", "leaves", "flowers"))
    canvas = _Canvas(shape, get_wavelengths(soils), seed=4)
    rng = canvas.rng
    contrast = flowers.values.max(axis=1) - flowers.values[:, 4:].min(axis=1)
    vivid_flowers = flowers.values[contrast > 0.3]
    green_leaves = leaves.values[leaves.sel(wavelength=550) > 1.5 * leaves.sel(wavelength=660)]
    dark, light = rng.choice(soils.values, 2)
    canvas.cube[:] = 0.6 * (dark + canvas.texture[..., None] * (light - dark))
    for centre in rng.permutation(canvas.sample_centres(0.105)):
        length = rng.uniform(0.1, 0.17)
        radii = length, length / 2.6
        canvas.draw_dome(centre, radii, rng.uniform(0, 7), rng.choice(green_leaves, 2))
    for centre in canvas.sample_centres(0.32):
        radius, petal_count = rng.uniform(0.06, 0.09), rng.integers(5, 10)
        petal, disc = rng.choice(vivid_flowers, 2)
        for angle in rng.uniform(0, 7) + 2 * np.pi * np.arange(petal_count) / petal_count:
            petal_centre = centre + radius * np.array([np.sin(angle), np.cos(angle)])
            radii = radius * 0.95, radius * 2.9 / petal_count
            spectra = np.array([petal, 0.8 * petal + 0.2 * disc])
            canvas.draw_dome(petal_centre, radii, angle, spectra)
        canvas.draw_dome(centre, (radius * 0.45,) * 2, 0, np.array([disc, 0.6 * disc]), gloss=0.1)
    return canvas.build_scene()


class _Canvas:
    """A spectral cube to draw on. Lengths are fractions of its shorter side, for any resolution."""

    def __init__(self, shape: tuple[int, int], wavelengths: Array, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.wavelengths, self.pixels_per_unit = wavelengths, min(shape)
        self.cube = np.zeros((*shape, len(wavelengths)), np.float32)
        self.extent = np.array(shape) / self.pixels_per_unit
        y, x = (np.arange(size) / self.pixels_per_unit for size in shape)
        waves = self.rng.normal(size=(24, 3)) * np.geomspace(8, 120, 24)[:, None]
        noise = sum(np.outer(np.sin(a * y + c), np.sin(b * x - c)) for a, b, c in waves)
        self.texture = np.clip(0.5 + noise / 12, 0, 1)

    def sample_centres(self, spacing: float) -> Array:
        """Return (y, x) points on a jittered grid with this `spacing`."""
        axes = [np.linspace(0, size, 2 * round(size / spacing) + 1)[1::2] for size in self.extent]
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return grid + self.rng.uniform(-0.22, 0.22, grid.shape) * spacing

    def draw_dome(
        self,
        centre: Array,
        radii: tuple[float, ...],
        angle: float,
        spectra: Array,
        gloss: float = 0,
    ) -> None:
        """Draw a shaded elliptical dome that blends two `spectra`, with a soft shadow."""
        margin = 1.5 * max(radii)
        low, high = (
            np.clip(centre + side, 0, self.extent) * self.pixels_per_unit
            for side in (-margin, margin)
        )
        box = tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))
        y, x = np.mgrid[box] / self.pixels_per_unit - centre[:, None, None]
        cos, sin = np.cos(angle), np.sin(angle)

        def to_ellipse_coordinates(y: Array, x: Array) -> tuple[Array, Array]:
            return (x * cos + y * sin) / radii[0], (y * cos - x * sin) / radii[1]

        u, v = to_ellipse_coordinates(y, x)
        distance = np.hypot(u, v)
        coverage = np.clip((1 - distance) * min(radii) * self.pixels_per_unit + 0.5, 0, 1)
        shadow_offset = 0.25 * min(radii)
        shadow_distance = np.hypot(*to_ellipse_coordinates(y - shadow_offset, x - shadow_offset))
        shadow = 1 - 0.45 * np.clip((1.2 - shadow_distance) / 0.4, 0, 1)
        normal = [u * sin + v * cos, u * cos - v * sin, np.sqrt(np.clip(1 - distance**2, 0, 1))]
        cosine = np.clip(np.tensordot(_LIGHT_DIRECTION, normal, 1), 0, 1)
        shade = coverage * (0.42 + 0.58 * cosine)
        blend = np.clip(
            0.5 + 0.7 * np.sin(5 * v + 2 * u) * np.abs(v) + self.texture[box] - 0.5, 0, 1
        )
        specular = gloss * coverage * cosine**60
        weights = np.stack([shade * blend, shade * (1 - blend)], axis=-1)
        weights *= 1 - specular[..., None]
        self.cube[box] *= (shadow * (1 - coverage))[..., None]
        self.cube[box] += weights @ spectra + specular[..., None]

    def build_scene(self) -> xr.DataArray:
        attrs = make_quantity_attrs("reflectance") | {"origin": "synthetic, from measured spectra"}
        coords = {"wavelength": self.wavelengths}
        return xr.DataArray(self.cube, coords, ("y", "x", "wavelength"), attrs=attrs)
