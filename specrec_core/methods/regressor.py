"""Adapter from any estimator with `fit(X, Y)` and `predict(X)` to `Method`."""

from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs


@dataclass(eq=False)
class Regressor(Method):
    """A custom estimator as a method, with labels and lazy images, usable in every experiment.

    It cannot be saved, because that would require pickle. A subclass of `Method` can.

    Parameters
    ----------
    estimator : object
        With `fit(X, Y)` and `predict(X)`, where X is (sample, channel) and Y is (sample,
        wavelength). A copy is fitted. Several threads may call its `predict` at once.
    name : str, optional
        For tables and legends. By default, the name of the estimator's class.

    Attributes
    ----------
    estimator_
        The fitted copy.

    Examples
    --------
    >>> import numpy as np, specrec_core as sr
    >>> class Linear:
    ...     def fit(self, X, Y):
    ...         self.operator = np.linalg.pinv(X) @ Y
    ...     def predict(self, X):
    ...         return X @ self.operator
    >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
    >>> sr.Regressor(Linear()).fit(camera.capture(chart), chart).predict(camera.capture(chart)).dims
    ('patch', 'wavelength')
    """

    estimator: Any
    name: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.estimator, type):
            name = self.estimator.__name__
            raise TypeError(
                f"estimator must be an instance; got a class. Pass {name}() in place of {name}."
            )
        if isinstance(self.estimator, str):
            raise TypeError(
                f"estimator must be an instance; got the name {self.estimator!r}. "
                f"Pass make_method({self.estimator!r}, channels)."
            )
        if not is_estimator(self.estimator):
            raise TypeError(
                f"estimator must have fit(X, Y) and predict(X); got {self.estimator!r}."
            )

    @property
    def label(self) -> str:
        return self.name or type(self.estimator).__name__

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        # scikit-learn's clone discards any earlier fit, which a warm start would reuse.
        clone = getattr(type(self.estimator), "__sklearn_clone__", deepcopy)
        self.estimator_ = clone(self.estimator)
        # The estimator may change its arguments in place.
        self.estimator_.fit(training.responses.copy(), training.spectra.copy())

    def _predict(self, responses: Array) -> Array:
        estimates = np.asarray(self.estimator_.predict(responses.copy()))
        return estimates[:, None] if estimates.ndim == 1 else estimates


def is_estimator(value: Any) -> bool:
    has_methods = all(callable(getattr(value, name, None)) for name in ("fit", "predict"))
    return has_methods and not isinstance(value, type)


def as_method(estimator: Any, name: str | None = None) -> Method:
    """Return a copy of a `Method`, or else a `Regressor`. Fitting it leaves `estimator` intact."""
    return copy(estimator) if isinstance(estimator, Method) else Regressor(estimator, name)
