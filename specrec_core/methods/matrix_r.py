"""The Matrix R method: separate regressions for colour and for the metameric black."""

from dataclasses import dataclass, replace

import numpy as np

from specrec_core import equations
from specrec_core.colour.colorimetry import compute_xyz_weights
from specrec_core.colour.illuminants import Illuminant
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.ridge import Gamma
from specrec_core.methods.root_polynomial import RootPolynomial


@dataclass(eq=False)
class MatrixR(Method):
    """A(AᵀA)⁻¹t + (I − R)r, with Cohen's R = A(AᵀA)⁻¹Aᵀ (Zhao and Berns, 2007).

    r is the pseudo-inverse's spectrum. The colour t, as XYZ, comes from a root-polynomial
    regression, and the result has exactly that colour.

    Parameters
    ----------
    illuminant : str or DataArray
        The illuminant under which colour is fitted. It is ignored for radiance.
    degree : int
        Of the colour regression. At 1, with `gamma=0`, the method equals `Pseudoinverse`.
    gamma : float or "auto"
        The colour regression's ridge penalty, or "auto" to select it on held-out samples.

    Attributes
    ----------
    spectral_
        The fitted `Pseudoinverse`.
    colour_
        The fitted `RootPolynomial`, from responses to XYZ.
    observer_
        A, as (wavelength, 3).

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera(illuminant="D65")
    >>> responses = camera.capture(chart)
    >>> models = sr.MatrixR().fit(responses, chart), sr.Pseudoinverse().fit(responses, chart)
    >>> errors = [sr.colour_accuracy(model.predict(responses), chart).mean() for model in models]
    >>> bool(errors[0] < errors[1])
    True
    """

    illuminant: Illuminant = "D65"
    degree: int = 2
    gamma: Gamma = "auto"

    @property
    def label(self) -> str:
        return "Matrix R"

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        illuminant = self.illuminant if training.quantity == "reflectance" else "E"
        self.observer_ = np.array(compute_xyz_weights(training.wavelengths, illuminant))

        def convert_to_xyz(pairs: Pairs) -> Pairs:
            return replace(
                pairs, spectra=pairs.spectra @ self.observer_, wavelengths=np.arange(3.0)
            )

        self.spectral_ = Pseudoinverse().fit_pairs(training)
        self.colour_ = RootPolynomial(self.degree, self.gamma).fit_pairs(
            convert_to_xyz(training), convert_to_xyz(validation) if validation else None
        )

    def _predict(self, responses: Array) -> Array:
        xyz = self.colour_._expand_features(responses) @ self.colour_.operator_
        return equations.matrix_r(responses @ self.spectral_.operator_, xyz, self.observer_)
