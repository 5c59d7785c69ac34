"""Wrapper that projects a method's estimate onto the metamers of its response."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core import equations
from specrec_core._utils.blockwise import Kernel, multiply_along_dimension
from specrec_core._utils.validation import match_channels, require_wavelengths
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.camera_gains import fit_camera_gains
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.regressor import as_method
from specrec_core.methods.wrapper import Wrapper


@dataclass(eq=False)
class ColourExact(Wrapper):
    """r + S(SᵀS)⁻¹(x − Sᵀr), the nearest spectrum with response x (Lin and Finlayson, 2020).

    The result can leave 0–1, and it reproduces the noise.

    Parameters
    ----------
    method : Method or estimator
        Any method, or anything with `fit(X, Y)` and `predict(X)`.
    camera : Camera
        S. `fit` scales it by a gain for each channel.

    Attributes
    ----------
    method_
        The fitted copy of `method`.
    exact_
        False if the camera does not explain the training data. The estimate is then left as it is,
        because a wrong camera would make it worse.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera("nikon_d5100")
    >>> model = sr.ColourExact(sr.Polynomial(3, gamma=1), camera).fit(camera.capture(chart), chart)
    >>> bool(sr.colour_fidelity(model, camera.capture(chart), camera).max() < 1e-6)
    True
    """

    camera: Camera

    @property
    def label(self) -> str:
        return f"{as_method(self.method).label}, exact colour"

    @classmethod
    def around(cls, fitted: Method, camera: Camera) -> Self:
        """Wrap a method that is already fitted.

        Parameters
        ----------
        fitted : Method
            Such as a loaded model or network.
        camera : Camera
            Used as given, with no gains.

        Returns
        -------
        model : Method
            Fitted.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
        >>> sr.ColourExact.around(sr.PCA().fit(camera.capture(chart), chart), camera).label
        'PCA, exact colour'
        """
        exact = cls(fitted, camera)._wrap_fitted(fitted)
        fitted.require_camera(camera)
        require_wavelengths(camera.wavelengths, fitted.wavelengths_, "camera", "model")
        exact.exact_ = True
        exact.weights_ = match_channels(camera.weights, fitted.channels_, "model").values
        return exact

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        fit = fit_camera_gains(self.camera, training)
        self.method_ = as_method(self.method).fit_pairs(training, validation)
        self.exact_: bool = fit.is_consistent
        self.weights_: Array = fit.weights if fit.is_consistent else np.zeros_like(fit.weights)
        fit.warn_if_inconsistent("colour is not corrected")

    def _compute_correction_matrices(self, weights: Array) -> tuple[Array, Array]:
        """Return (A, B) such that corrected @ `weights` = estimates @ A + responses @ B."""
        band_count, channel_count = self.weights_.shape
        estimates, responses = np.hsplit(np.eye(band_count + channel_count), [band_count])
        corrected = equations.exact_colour(estimates, responses, self.weights_) @ weights
        return corrected[:band_count], corrected[band_count:]

    def _kernel(self, weights: Array) -> Kernel:
        from_estimate, from_response = self._compute_correction_matrices(weights)
        return partial(_add_response_term, self.method_._kernel(from_estimate), from_response)

    def _predict_weighted(
        self, responses: xr.DataArray, weights: Array, output_coord: tuple[str, NDArray]
    ) -> xr.DataArray:
        if not self.spatial:
            return super()._predict_weighted(responses, weights, output_coord)
        from_estimate, from_response = self._compute_correction_matrices(weights)
        estimate = self.method_._predict_weighted(responses, from_estimate, output_coord)
        return estimate + multiply_along_dimension(
            responses, "channel", from_response, output_coord, "responses"
        )


def _add_response_term(kernel: Kernel, from_response: Array, responses: Array, out: Array) -> None:
    kernel(responses, out)
    out += responses @ from_response
