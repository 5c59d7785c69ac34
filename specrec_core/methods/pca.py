"""Burns's operator: regression onto the principal components of the training spectra."""

from dataclasses import dataclass
from functools import partial

from specrec_core import equations
from specrec_core._utils.blockwise import Kernel
from specrec_core.equations import Array
from specrec_core.methods.base import Method, apply_operator
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.ridge import Gamma, validate_gamma


@dataclass(eq=False)
class PCA(Method):
    """Θ = B·A·pinv(C), where A = BᵀR holds the weights of the leading components B (Burns, 1997).

    The spectra are not centred, so the operator stays linear, like the others of Ribés and
    Schmitt's Table 4.

    Parameters
    ----------
    components : int, optional
        The number of components. Defaults to the number of channels.
    gamma : float or "auto"
        The ridge penalty γ, or "auto" for the value that `Pseudoinverse` selects.

    Attributes
    ----------
    operator_
        (channel, wavelength). The estimate is `responses @ operator_`.
    gamma_
        The γ that was used.

    Examples
    --------
    >>> import numpy as np, specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(filters=7)
    >>> model = sr.PCA(components=4).fit(camera.capture(chart), chart)
    >>> int(np.linalg.matrix_rank(model.operator_))
    4
    """

    components: int | None = None
    gamma: Gamma = 0.0

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        band_count = len(training.wavelengths)
        count = (
            min(len(training.channels), band_count) if self.components is None else self.components
        )
        if count not in range(1, band_count + 1):
            raise ValueError(f"components must be an integer from 1 to {band_count}; got {count}.")
        if self.gamma == "auto":
            self.gamma_ = Pseudoinverse("auto").fit_pairs(training, validation).gamma_
        else:
            self.gamma_ = validate_gamma(self.gamma)
        self.operator_ = equations.pca(
            training.responses, training.spectra, int(count), self.gamma_
        )

    def _kernel(self, weights: Array) -> Kernel:
        return partial(apply_operator, self.operator_ @ weights)
