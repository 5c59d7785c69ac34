"""Root-polynomial regression: `equations.pseudoinverse` on `equations.root_polynomial_features`."""

from dataclasses import dataclass

from specrec_core.methods.polynomial import PolynomialRegression
from specrec_core.methods.polynomial_terms import Features, compile_features


@dataclass(eq=False)
class RootPolynomial(PolynomialRegression):
    """Ridge regression on R, G, B, √(RG), ∛(RG²), … (Lin and Finlayson; Lin's RPR).

    Every term scales with the exposure, and so does the estimate. Under a root, a negative response
    is treated as zero.

    Parameters
    ----------
    degree, gamma, seed
        As for `Polynomial`.

    Attributes
    ----------
    operator_
        (term, wavelength).
    gamma_
        The γ that was used.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera()
    >>> sr.RootPolynomial(degree=3).fit(camera.capture(chart), chart).operator_.shape
    (13, 31)
    """

    @property
    def label(self) -> str:
        return f"RPR{self.degree}"

    def features(self, channels: int) -> Features:
        return compile_features(channels, self.degree, root=True)
