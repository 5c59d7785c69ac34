"""A+: one linear operator for each neighbourhood of colours.

It equals `equations.a_plus` for given anchors, but factorises each anchor's problem once for all γ.
"""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from specrec_core import equations
from specrec_core._utils.blockwise import Kernel, map_in_threads
from specrec_core.equations import Array
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.pairs import Pairs
from specrec_core.methods.ridge import Gamma, RidgeMethod

MAX_ANCHORS = 4_096
_CLUSTERING_SAMPLES_PER_ANCHOR = 32


@dataclass(eq=False)
class APlus(RidgeMethod):
    """Adjusted anchored neighbourhood regression (Aeschbacher et al., 2017; Lin, equation 9).

    k-means places anchors among the unit-length training responses. Each gets a ridge map fitted to
    its neighbours, and a pixel takes the map of its nearest anchor. One anchor with all the data
    is LR.

    Parameters
    ----------
    anchors : int, optional
        The number of anchors, up to 4,096. By default 2√n for n samples, up to 1,024.
    neighbours : int, optional
        The number of samples per anchor. By default n/32, from 8 per channel up to 8,192.
    gamma : float or "auto"
        The ridge penalty γ, or "auto" for the one with the lowest validation MRAE.
    seed : int
        Seeds the clustering, and the validation split that selects γ.

    Attributes
    ----------
    anchors_
        (anchor, channel), of unit length.
    operator_
        (anchor, channel, wavelength).
    gamma_
        The γ that was used.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("aces190"), sr.load_camera()
    >>> sr.APlus(anchors=8, gamma=1e-4).fit(camera.capture(chart), chart).operator_.shape
    (8, 3, 31)
    """

    anchors: int | None = None
    neighbours: int | None = None
    gamma: Gamma = "auto"
    seed: int = 0

    @property
    def label(self) -> str:
        return "A+"

    def _factorise(self, training: Pairs) -> None:
        responses = training.responses
        sample_count, channel_count = responses.shape
        anchor_count, neighbour_count = self.anchors, self.neighbours
        if anchor_count is None:
            anchor_count = int(np.clip(sample_count**0.5 * 2, 1, 1024))
        if neighbour_count is None:
            neighbour_count = int(np.clip(sample_count // 32, 8 * channel_count, 8192))
        if anchor_count not in range(1, MAX_ANCHORS + 1):
            raise ValueError(
                f"anchors must be an integer from 1 to {MAX_ANCHORS}; got {anchor_count}."
            )
        if neighbour_count < 1:
            raise ValueError(f"neighbours must be >= 1; got {neighbour_count}.")
        self.anchors_ = _find_anchors(
            equations.unit_length(responses), int(anchor_count), self.seed
        )
        # For each anchor, all anchors by ascending distance.
        self.nearby_ = np.argsort(-self.anchors_ @ self.anchors_.T, axis=1).astype(np.uint16)
        self.problem_ = _factorise_neighbourhoods(
            responses, training.spectra, self.anchors_, int(neighbour_count)
        )

    def _kernel(self, weights: Array) -> Kernel:
        from specrec_core._kernels.nearest_anchor import apply_nearest_operator

        operators = np.ascontiguousarray(self.operator_ @ weights)
        return partial(apply_nearest_operator, self.anchors_, self.nearby_, operators)

    def _has_consistent_state(self) -> bool:
        return bool(
            self.anchors_.shape == self.operator_.shape[:2]
            and np.allclose(self.anchors_, equations.unit_length(self.anchors_), 0, 1e-12)
            and (np.sort(self.nearby_) == np.arange(len(self.anchors_))).all()
            and super()._has_consistent_state()
        )


def _find_anchors(directions: Array, count: int, seed: int) -> Array:
    from scipy.cluster.vq import kmeans2

    nonzero = directions[directions.any(axis=1)]
    if not len(nonzero):
        raise ValueError("A+ needs a nonzero training response for its anchors; got only zeros.")
    sample = np.random.default_rng(seed).permutation(nonzero)[
        : count * _CLUSTERING_SAMPLES_PER_ANCHOR
    ]
    with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its centre
        centres = kmeans2(sample, sample[:count], iter=5, minit="matrix")[0]
    return np.unique(equations.unit_length(centres), axis=0)


def _factorise_neighbourhoods(
    responses: Array, spectra: Array, anchors: Array, neighbour_count: int
) -> LeastSquares:
    """Return the problem of each anchor's nearest samples, stacked along the first axis."""
    if neighbour_count >= len(responses):
        return LeastSquares.stack([LeastSquares.factorise(responses, spectra)] * len(anchors))
    directions = np.ascontiguousarray(equations.unit_length(responses).T)

    def factorise_neighbourhood(index: int) -> LeastSquares:
        rows = np.argpartition(-anchors[index] @ directions, neighbour_count - 1)[:neighbour_count]
        return LeastSquares.factorise(responses.take(rows, axis=0), spectra.take(rows, axis=0))

    values_per_anchor = len(responses) + neighbour_count * spectra.shape[1]
    problems = map_in_threads(
        "Fitting A+", factorise_neighbourhood, len(anchors), values_per_anchor
    )
    return LeastSquares.stack(problems)
