"""The camera model: spectral sensitivities, illuminant, sensor noise and quantisation."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from specrec_core._utils.blockwise import count_samples, is_image_sized, multiply_along_dimension
from specrec_core._utils.validation import (
    get_quantity,
    get_wavelengths,
    require_dim,
    require_finite,
    require_wavelengths,
)
from specrec_core.colour.illuminants import Illuminant
from specrec_core.colour.weighting import compute_camera_weights
from specrec_core.equations import Array, quantise
from specrec_core.spectra import VISIBLE, resample

# The noise hash ignores a float32's lowest bits, as a product's rounding depends on the chunk size.
_IGNORED_BITS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Camera:
    """x = Sᵀr, scaled so that a perfect white reads 1 in the strongest channel.

    Parameters
    ----------
    sensitivities : DataArray with `wavelength` and `channel`
        On any scale.
    illuminant : str or DataArray, optional
        A name from `list_illuminants()`, or a measured spectrum. Without one the illumination is
        flat, and the camera accepts radiance too.
    bits : int, optional
        If given, responses are clipped to 0–1 and rounded to 2^bits levels.
    noise : float
        The standard deviation of the shot noise at a response of 1.
    read_noise : float, optional
        The standard deviation of the noise at a response of 0, by default `noise / 10`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> curves = sr.load_camera("nikon_d5100").sensitivities
    >>> sr.Camera(curves, "D65", bits=12, noise=0.01)
    Camera(3 channels, illuminant='D65', bits=12, noise=0.01)
    """

    sensitivities: xr.DataArray
    illuminant: Illuminant | None = None
    bits: int | None = None
    noise: float = 0.0
    read_noise: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.sensitivities, xr.DataArray):
            raise TypeError(
                f"sensitivities must be a DataArray; got {type(self.sensitivities).__name__}. "
                "Read a file with load_camera(path), or label an array with "
                'as_spectra(values, wavelengths, quantity="sensitivity").'
            )
        require_dim(self.sensitivities, "channel", "sensitivities")
        get_wavelengths(self.sensitivities, "sensitivities")
        require_finite(self.sensitivities.values, "sensitivities")
        if self.bits is not None and self.bits not in range(1, 33):
            raise ValueError(f"bits must be an integer from 1 to 32, or None; got {self.bits}.")
        for name, value in (("noise", self.noise), ("read_noise", self.read_noise or 0)):
            if not value >= 0:
                raise ValueError(f"{name} must be >= 0; got {value}.")
        _ = self._weight_matrix  # validates the illuminant now, not at the first capture

    @classmethod
    def gaussian(
        cls,
        filters: int = 7,
        bits: int | None = None,
        *,
        centres: ArrayLike | None = None,
        widths: ArrayLike | None = None,
        wavelengths: ArrayLike = VISIBLE,
        **settings: Any,
    ) -> Self:
        """Return a camera with Gaussian filters, by default evenly spaced over `wavelengths`.

        Parameters
        ----------
        filters : int
            The number of filters, from 1 to 300.
        bits : int, optional
            As for `Camera`.
        centres : array-like, optional
            The peak wavelengths in nanometres. Their number overrides `filters`.
        widths : float or array-like, optional
            Full widths at half maximum in nanometres, by default the range over the filter count.
        wavelengths : array-like
            The grid, 400–700 nm by 10 by default.
        **settings
            `illuminant`, `noise` and `read_noise`, as for `Camera`.

        Returns
        -------
        Camera
            Its channels are numbered from 0, and each curve sums to 1.

        Examples
        --------
        >>> import specrec_core as sr
        >>> camera = sr.Camera.gaussian(filters=3, wavelengths=range(400, 1001, 10))
        >>> camera.sensitivities.idxmax("wavelength").values
        array([500, 700, 900])
        """
        if filters not in range(1, 301):
            raise ValueError(f"filters must be an integer from 1 to 300; got {filters}.")
        grid = np.array(wavelengths)
        low, high = grid.min(), grid.max()
        if centres is None:
            centres = low + (np.arange(filters) + 0.5) * (high - low) / filters
        centres = np.array(centres, dtype=float, ndmin=1)
        if not ((centres >= low) & (centres <= high)).all():
            raise ValueError(
                f"centres must lie within wavelengths ({low:g}–{high:g} nm); "
                f"got {centres.min():g}–{centres.max():g} nm. Give wavelengths that cover them."
            )
        widths = np.asarray((high - low) / len(centres) if widths is None else widths)
        if not (widths > 0).all():
            raise ValueError(f"widths must be > 0 nm; got {widths}.")
        curves = compute_gaussian_curves(grid, centres, np.broadcast_to(widths, centres.shape))
        coords = {"wavelength": grid, "channel": np.arange(len(centres))}
        return cls(xr.DataArray(curves, coords), bits=bits, **settings)

    @cached_property
    def wavelengths(self) -> Array:
        """The grid that captured spectra must have, in nanometres."""
        return get_wavelengths(self.sensitivities, "sensitivities")

    @cached_property
    def channels(self) -> NDArray:
        """The channel labels: names or numbers."""
        return self.sensitivities["channel"].values

    @cached_property
    def weights(self) -> xr.DataArray:
        """The S of x = Sᵀr, as (wavelength, channel), with the illuminant and scale applied."""
        coords = {"wavelength": self.wavelengths, "channel": self.channels}
        return xr.DataArray(self._weight_matrix, coords)

    @cached_property
    def _weight_matrix(self) -> Array:
        weights = compute_camera_weights(self.sensitivities, self.illuminant)
        if (max_response := weights.sum(axis=0).max()) <= 0:
            raise ValueError(
                "The sensitivities must give a response > 0 to white under the illuminant; "
                f"got {max_response:g}."
            )
        return weights / max_response

    @property
    def white(self) -> Array:
        """Each channel's response to a perfect white. The largest is 1."""
        return self._weight_matrix.sum(axis=0)

    def replace(self, **settings: Any) -> Self:
        """Return a copy of the camera with other settings.

        Parameters
        ----------
        **settings
            Any parameters of `Camera`.

        Returns
        -------
        Camera
        """
        return replace(self, **settings)

    def resample(self, wavelengths: ArrayLike = VISIBLE) -> Self:
        """Return a copy of the camera on another wavelength grid.

        Parameters
        ----------
        wavelengths : array-like
            The new grid in nanometres. It must hold 95% of each channel's sensitivity.

        Returns
        -------
        Camera
        """
        return replace(self, sensitivities=resample(self.sensitivities, wavelengths))

    def capture(self, spectra: xr.DataArray, seed: int = 0) -> xr.DataArray:
        """Simulate the responses to spectra: `equations.capture` with `weights`, then `record`.

        Parameters
        ----------
        spectra : DataArray with `wavelength`
            On the camera's grid. Radiance needs a camera without an illuminant.
        seed : int
            Seeds the noise. Different spectra get independent noise from the same seed.

        Returns
        -------
        DataArray
            `wavelength` becomes `channel`. A channel that is sensitive to a NaN band gives NaN.

        Examples
        --------
        >>> import specrec_core as sr
        >>> grey = sr.as_spectra([0.3] * 31, sr.VISIBLE)
        >>> sr.Camera.gaussian(filters=3, bits=2).capture(grey).values.round(3)
        array([0.333, 0.333, 0.333])
        """
        require_wavelengths(get_wavelengths(spectra), self.wavelengths, "spectra", "camera")
        if self.illuminant is not None and get_quantity(spectra) == "radiance":
            raise ValueError(
                "The spectra are radiance, which already includes an illuminant. "
                f"Capture them with a camera that has no illuminant; got {self!r}."
            )
        # Always float64: a degree-6 polynomial would fit float32's rounding error.
        responses = multiply_along_dimension(
            spectra, "wavelength", self._weight_matrix, ("channel", self.channels), "spectra", float
        )
        return self.record(responses, seed)

    def record(self, responses: xr.DataArray, seed: int = 0) -> xr.DataArray:
        """Add sensor noise to exact responses, and then apply `equations.quantise`.

        Parameters
        ----------
        responses : DataArray
            Linear, with a perfect white at 1.
        seed : int
            Seeds the noise, which also depends on each response's index and value. It does not
            depend on chunks or on the order of axes.

        Returns
        -------
        DataArray
            With the same labels.

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.Camera.gaussian(bits=1).record(sr.as_responses([0.2, 0.7])).values
        array([0., 1.])
        """
        values = responses.data
        if self.noise or self.read_noise:
            deviation = np.sqrt(self._compute_sensor_variance(values))
            dtype = np.float32 if values.dtype == np.float32 else float
            values = (values + deviation * hash_to_standard_normal(responses, seed)).astype(dtype)
        if self.bits is not None:
            values = quantise(values, self.bits)
        return responses.copy(deep=False, data=values)

    def variance(self, responses: Array) -> Array:
        """Return noise²·x + read_noise² + step² / 12, the variance from noise and quantisation.

        Parameters
        ----------
        responses : array or DataArray
            The exact responses x.

        Returns
        -------
        array or DataArray
            The variance of each response.

        Examples
        --------
        >>> import numpy as np
        >>> import specrec_core as sr
        >>> sr.Camera.gaussian(noise=0.1, read_noise=0).variance(np.array([0.5]))
        array([0.005])
        """
        quantisation = 0 if self.bits is None else 1 / (12 * (2**self.bits - 1) ** 2)
        return self._compute_sensor_variance(responses) + quantisation

    def _compute_sensor_variance(self, responses: Array) -> Array:
        read_noise = self.noise / 10 if self.read_noise is None else self.read_noise
        return self.noise**2 * np.maximum(responses, 0) + read_noise**2

    def __repr__(self) -> str:
        illuminant = getattr(self.illuminant, "name", self.illuminant)
        settings = f"illuminant={illuminant!r}, bits={self.bits}, noise={self.noise}"
        return f"Camera({len(self.channels)} channels, {settings})"


def compute_gaussian_curves(wavelengths: Array, centres: Array, widths: Array) -> Array:
    """Return (..., wavelength, filter) curves that sum to 1. Inputs are (..., filter)."""
    offsets = (wavelengths[:, None] - centres[..., None, :]) / widths[..., None, :]
    curves = 0.5 ** (4 * offsets**2)
    return curves / curves.sum(axis=-2, keepdims=True)


def hash_to_standard_normal(responses: xr.DataArray, seed: int) -> Array:
    """Return one variate for each response, from a hash of `seed`, its index and its value.

    A random stream would repeat for every capture, and depend on the chunks. With a hash, different
    data gets independent noise, and each Dask chunk computes its own lazily.
    """
    entropy: Any = np.random.SeedSequence(seed).entropy
    keys = []
    for dim, size in responses.sizes.items():
        rng = np.random.default_rng([entropy, zlib.crc32(str(dim).encode())])
        keys.append(xr.Variable([dim], rng.integers(2**64, size=size, dtype=np.uint64)))
    hash_function: Callable = hash_to_uniform
    if is_image_sized(count_samples("channel", responses)):
        from specrec_core._kernels import noise

        hash_function = noise.hash_to_uniform
    draw = partial(_compute_chunk_noise, hash_function)
    return xr.apply_ufunc(
        draw, responses.variable, *keys, dask="parallelized", output_dtypes=[np.float32]
    ).data


def _compute_chunk_noise(
    hash_function: Callable, values: Array, *keys: NDArray[np.uint64]
) -> Array:
    value_bits = np.abs(values, dtype=np.float32).view(np.uint32) >> _IGNORED_BITS
    index_keys = sum(sorted(keys, key=np.size), np.uint64(0))
    uniform, angles = hash_function(np.ravel(index_keys), np.ravel(value_bits))
    # The Box–Muller transform needs no kernel: NumPy's float32 log and cos are vectorised.
    return (np.sqrt(-2 * np.log(uniform)) * np.cos(angles)).reshape(values.shape)


def hash_to_uniform(index_keys: NDArray, value_bits: NDArray) -> tuple[Array, Array]:
    """Split a 64-bit hash into uniform float32 variates: 40 bits for (0, 1], and 24 for (0, π]."""
    bits = _mix_bits(_mix_bits(index_keys) + value_bits)
    uniform = ((bits >> 24) + 0.5) / 2**40
    angles = ((bits & (2**24 - 1)) + 0.5) * (np.pi / 2**24)
    return uniform.astype(np.float32), angles.astype(np.float32)


def _mix_bits(bits: NDArray) -> NDArray:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood, 2014) to uint64 `bits`."""
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)
