"""Linear regression by pseudoinverse, the baseline of both papers."""

from dataclasses import dataclass
from functools import partial

from specrec_core import equations
from specrec_core._utils.blockwise import Kernel
from specrec_core.equations import Array
from specrec_core.methods.base import apply_operator
from specrec_core.methods.ridge import FeatureRegression, Gamma


@dataclass(eq=False)
class Pseudoinverse(FeatureRegression):
    """Θ = R·pinv(C) (Ribés and Schmitt, equation 1), which with γ > 0 is Lin's LR.

    Fitted on every pixel of each patch, as (patch, pixel, channel), it is the non-averaged operator
    of Imai, Taplin and Day.

    Parameters
    ----------
    gamma : float or "auto"
        The ridge penalty γ, or "auto" for the one with the lowest validation MRAE.
    seed : int
        Seeds the validation split that selects γ.

    Attributes
    ----------
    operator_
        (channel, wavelength). The estimate is `responses @ operator_`.
    gamma_
        The γ that was used.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(filters=7)
    >>> sr.Pseudoinverse().fit(camera.capture(chart), chart).operator_.shape
    (7, 31)
    """

    gamma: Gamma = 0.0
    seed: int = 0

    @property
    def label(self) -> str:
        return "LR"

    def _expand_features(self, responses: Array) -> Array:
        return responses

    def _compute_operator(self, gamma: float) -> Array:
        responses, spectra = self.problem_.condensed  # K rows, equivalent to the training set
        return equations.pseudoinverse(responses, spectra, gamma)

    def _kernel(self, weights: Array) -> Kernel:
        return partial(apply_operator, self.operator_ @ weights)
