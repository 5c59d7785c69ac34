"""Wiener estimation: the linear operator for a known camera and known noise."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from specrec_core import equations
from specrec_core._utils.blockwise import Kernel
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.base import Method, apply_operator
from specrec_core.methods.camera_gains import fit_camera_gains
from specrec_core.methods.pairs import Pairs


@dataclass(eq=False)
class Wiener(Method):
    """Θ = KS(SᵀKS + Σ)⁻¹, where K is the mean of rrᵀ in training (Pratt and Mancill, 1976).

    Without noise it equals `Pseudoinverse` on exact responses.

    Parameters
    ----------
    camera : Camera
        S. `fit` scales it by a gain for each channel, and warns if it then still does not explain
        the training responses.
    noise : float or array, optional
        Σ, as the standard deviation of a response, or of each channel's. By default it is the
        camera's noise and rounding, or the training residual if that has over twice the variance.

    Attributes
    ----------
    operator_
        (channel, wavelength). The estimate is `responses @ operator_`.
    variance_
        The diagonal of Σ.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(7, noise=0.01)
    >>> sr.Wiener(camera).fit(camera.capture(chart), chart).operator_.shape
    (7, 31)
    """

    camera: Camera
    noise: float | Array | None = None

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        fit = fit_camera_gains(self.camera, training)
        fit.warn_if_inconsistent("Wiener estimation will be poor")
        if self.noise is None:
            observed, stated = fit.residual**2, fit.stated_variance
            self.variance_ = np.where(observed > 2 * stated, observed, stated)
        elif np.size(self.noise) in (1, len(training.channels)) and np.min(self.noise) >= 0:
            self.variance_ = np.square(self.noise) * np.ones(len(training.channels))
        else:
            raise ValueError(
                f"noise must be >= 0, as a scalar or one value per channel; got {self.noise}."
            )
        correlation = training.spectra.T @ training.spectra / len(training)
        self.operator_ = equations.wiener(fit.weights, correlation, self.variance_)

    def _kernel(self, weights: Array) -> Kernel:
        return partial(apply_operator, self.operator_ @ weights)
