"""Base class of the methods that wrap another method."""

from copy import copy
from dataclasses import dataclass
from typing import Self

import xarray as xr

from specrec_core.camera import Camera
from specrec_core.methods.base import Method
from specrec_core.methods.regressor import as_method


@dataclass(eq=False)
class Wrapper(Method):
    """Fitting leaves the parameter `method` unchanged. `method_` is the fitted copy."""

    method: Method

    @property
    def spatial(self) -> bool:
        return as_method(self.method).spatial

    def unaware_of(self, scored: xr.DataArray) -> Self:
        wrapper = copy(self)
        wrapper.method = as_method(self.method).unaware_of(scored)
        return wrapper

    def require_camera(self, camera: Camera) -> None:
        self._require_fitted()
        self.method_.require_camera(camera)

    def _wrap_fitted(self, fitted: Method) -> Self:
        """Wrap a fitted method without refitting it."""
        if not isinstance(fitted, Method):
            raise TypeError(
                "fitted must be a Method, which records its channels and wavelengths; "
                f"got {type(fitted).__name__}. Wrap it in Regressor, and fit that."
            )
        fitted._require_fitted()
        self.method_: Method = fitted
        self.channels_, self.quantity_ = fitted.channels_, fitted.quantity_
        self.wavelengths_, self.plain_ = fitted.wavelengths_, fitted.plain_
        return self
