"""Optional capabilities of a method. Test for one with `isinstance(model, SupportsInterval)`.

A method has a capability if it defines the member. It does not inherit from the protocol.
"""

from typing import Any, Protocol, Self, runtime_checkable

import xarray as xr


@runtime_checkable
class SupportsInterval(Protocol):
    """A method that gives prediction intervals, such as `Auto`."""

    def interval(self, responses: xr.DataArray, level: float = 0.9) -> xr.Dataset:
        """Return `lower` and `upper` bounds that contain the fraction `level` of the true values.

        Each has the shape of `predict(responses)`. `responses` may be a Dask-backed image.
        """


@runtime_checkable
class SupportsUnfamiliar(Protocol):
    """A method that flags responses outside its training distribution, such as `Auto`."""

    def unfamiliar(self, responses: xr.DataArray) -> xr.DataArray:
        """Return a boolean mask with the dimensions of `responses` except `channel`.

        `responses` may be a Dask-backed image. A pixel that contains NaN is False.
        """


@runtime_checkable
class SupportsPixelNoise(Protocol):
    """A method that trains on patch means and a noise model, in place of noisy pixels."""

    def _with_pixel_noise(self, noise: Any) -> Self:
        """Return an unfitted copy that uses the `PixelNoise` `noise`, unless it already has one."""
