"""Polynomial regression: `equations.pseudoinverse` on `equations.polynomial_features`."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from specrec_core.equations import Array
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.polynomial_predictor import PolynomialPredictor
from specrec_core.methods.polynomial_terms import Features, compile_features
from specrec_core.methods.ridge import GAMMA_GRID, FeatureRegression, Gamma
from specrec_core.methods.white_level import estimate_white_level

_MAX_TERM_RATIO = 1e10


@dataclass(eq=False)
class PolynomialRegression(FeatureRegression):
    """Base class of `Polynomial` and `RootPolynomial`."""

    degree: int = 6
    gamma: Gamma = "auto"
    seed: int = 0

    @abstractmethod
    def features(self, channels: int) -> Features:
        """Return the terms of this degree.

        Parameters
        ----------
        channels : int
            The number of camera channels.

        Returns
        -------
        features : Features
            With the `exponents` of each term, and `expand(responses)` for their values.

        Examples
        --------
        >>> import specrec_core as sr
        >>> [len(cls(6).features(3).exponents) for cls in (sr.Polynomial, sr.RootPolynomial)]
        [83, 55]
        """

    def _expand_features(self, responses: Array) -> Array:
        return self.features(responses.shape[1]).expand(responses)

    def _kernel(self, weights: Array) -> PolynomialPredictor:
        features = self.features(len(self.channels_))
        return PolynomialPredictor.from_solution(features, self.problem_, self.operator_, weights)

    def _has_consistent_state(self) -> bool:
        term_count = len(self.features(len(self.channels_)).exponents)
        return len(self.operator_) == term_count and super()._has_consistent_state()


@dataclass(eq=False)
class Polynomial(PolynomialRegression):
    """Ridge regression on R, G, B, R², RG, … up to `degree` (Connah and Hardeberg; Lin's PR).

    Parameters
    ----------
    degree : int
        The maximum degree of a term, from 1 to 10. The limit is 1,000 terms.
    gamma : float or "auto"
        The ridge penalty γ, or "auto" for the one with the lowest validation MRAE.
    seed : int
        Seeds the validation split that selects γ.

    Attributes
    ----------
    unit_
        The responses are divided by this first. With "auto" it is the response to a perfect white,
        so that the scale of the responses has no effect. Otherwise it is 1.
    operator_
        (term, wavelength).
    gamma_
        The γ that was used.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera()
    >>> sr.Polynomial(degree=3).fit(camera.capture(chart), chart).operator_.shape
    (19, 31)
    """

    unit_ = 1.0

    @property
    def label(self) -> str:
        return f"PR{self.degree}"

    def features(self, channels: int) -> Features:
        return compile_features(channels, self.degree)

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        # Each degree scales differently, so γ cannot compensate for the scale of the responses.
        self.unit_ = estimate_white_level(training) if self.gamma == "auto" else 1.0
        super()._fit(training, validation)
        peak = np.abs(training.responses).max() / self.unit_
        if peak ** (self.degree - 1) > _MAX_TERM_RATIO:
            warnings.warn(
                f"The responses reach {peak:g}, so their high powers dominate the low ones. "
                "Scale them to 0–1, or leave gamma='auto', which does that.",
                stacklevel=4,
            )

    def _get_gamma_grid(self, training: Pairs) -> Sequence[float]:
        return GAMMA_GRID

    def _expand_features(self, responses: Array) -> Array:
        return super()._expand_features(responses / self.unit_)

    def _kernel(self, weights: Array) -> PolynomialPredictor:
        return super()._kernel(weights).recentre(self.problem_).rescale(self.unit_)
