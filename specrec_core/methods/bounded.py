"""Wrapper that clips a method's estimates to the physical range."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.blockwise import multiply_along_dimension
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.regressor import as_method
from specrec_core.methods.wrapper import Wrapper


@dataclass(eq=False)
class Bounded(Wrapper):
    """Clip a method's reflectance to 0–1, or its radiance at 0.

    No band's error increases if the truth lies within those bounds. A clipped spectrum has a
    different response, so its colour is no longer exact.

    Parameters
    ----------
    method : Method or estimator
        Any method, or anything with `fit(X, Y)` and `predict(X)`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
    >>> model = sr.Bounded(sr.Pseudoinverse()).fit(camera.capture(chart), chart)
    >>> estimate = model.predict(2 * camera.capture(chart))
    >>> float(estimate.min()), float(estimate.max())
    (0.0, 1.0)
    """

    @property
    def label(self) -> str:
        return f"{as_method(self.method).label}, bounded"

    @classmethod
    def around(cls, fitted: Method) -> Self:
        """Bound a method that is already fitted.

        Parameters
        ----------
        fitted : Method
            Such as a loaded model.

        Returns
        -------
        model : Method
            Fitted.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
        >>> sr.Bounded.around(sr.PCA().fit(camera.capture(chart), chart)).label
        'PCA, bounded'
        """
        return cls(fitted)._wrap_fitted(fitted)

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        self.method_ = as_method(self.method).fit_pairs(training, validation)

    @property
    def _upper_bound(self) -> float | None:
        return 1 if self.method_.quantity_ == "reflectance" else None

    def _predict(self, responses: Array) -> Array:
        band_count = len(self.method_.wavelengths_)
        estimates = np.empty((len(responses), band_count))
        self.method_._kernel(np.eye(band_count))(responses, estimates)
        return estimates.clip(0, self._upper_bound)

    def _predict_weighted(
        self, responses: xr.DataArray, weights: Array, output_coord: tuple[str, NDArray]
    ) -> xr.DataArray:
        if not self.spatial:
            return super()._predict_weighted(responses, weights, output_coord)
        estimate = self.method_.predict(responses).clip(0, self._upper_bound)
        return multiply_along_dimension(estimate, "wavelength", weights, output_coord, "estimates")
