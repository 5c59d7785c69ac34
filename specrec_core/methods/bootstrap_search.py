"""Batched version of `equations.bootstrap`, which scores all resamples of a round together.

A resample is a vector of counts w. With U the whitened features of the remaining samples, its
operator solves (UᵀWU + penalty)·Z = UᵀWR, so one matrix product gives all the Gram matrices. The
selection set enters only through its K×K factorisation, whatever its size.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from specrec_core._utils.progress import track_progress
from specrec_core.equations import RANK_CUTOFF, TIE_TOLERANCE, Array
from specrec_core.methods.least_squares import LeastSquares

# The largest resamples × samples × features that NumPy scores. It covers the dashboard's first
# figure (2,000 × 190 × 7), where the kernel would save about 5 ms. Loading the kernel takes
# tenths of a second, and compiling it takes seconds.
MAX_NUMPY_SEARCH_SIZE = 3_000_000
# A pivot below this fraction of its diagonal entry means that the resample may be rank-deficient.
_MIN_PIVOT = 1e-6
_MAX_BATCH_DRAWS = 2**22

_get_lower_triangle = lru_cache(maxsize=16)(np.tril_indices)


def search_resamples(
    features: Array,
    spectra: Array,
    selection: LeastSquares,
    iterations: int,
    rounds: int,
    seed: int,
    gamma: float,
) -> list[NDArray]:
    """Return the count of each sample in each round's best resample. Round 0 is all ones."""
    size = len(features)
    max_batch_size = max(1, _MAX_BATCH_DRAWS // size)
    batch_sizes = [
        min(max_batch_size, iterations - start) for start in range(0, iterations, max_batch_size)
    ]
    draw, score = _select_implementation(iterations * rounds * features.size)
    batches, winners = draw(seed, size, batch_sizes * rounds), [np.ones(size, int)]
    for _ in track_progress("Resampling", range(rounds)):
        remaining = np.flatnonzero(winners[-1])
        population = np.repeat(np.arange(len(remaining)), winners[-1][remaining])
        training = features[remaining], spectra[remaining]
        min_error, winner = np.inf, np.zeros(size, int)
        for draws in islice(batches, len(batch_sizes)):
            errors = _compute_selection_errors(
                score, *training, population, draws, gamma, selection
            )
            if errors.min() < min_error * (1 - TIE_TOLERANCE):
                best = int(np.argmax(errors <= errors.min() * (1 + TIE_TOLERANCE)))
                min_error = float(errors[best])
                winner[remaining] = np.bincount(population[draws[best]], minlength=len(remaining))
        winners.append(winner)
    return winners


def _select_implementation(search_size: int) -> tuple[Callable, Callable]:
    """Return the (draw, score) functions. Both implementations select the same resamples."""
    if search_size <= MAX_NUMPY_SEARCH_SIZE:
        return draw_batches, score_resamples
    from specrec_core._kernels import bootstrap_scoring

    return bootstrap_scoring.draw_batches, bootstrap_scoring.score_resamples


def _compute_selection_errors(
    score: Callable[..., Array],
    features: Array,
    spectra: Array,
    population: NDArray,
    draws: NDArray,
    gamma: float,
    selection: LeastSquares,
) -> Array:
    """Return each resample's squared error on the selection set, minus a constant.

    Resample i consists of the rows `population[draws[i]]` of `features` and `spectra`.
    """
    problem, basis = LeastSquares.factorise_with_basis(features, spectra)
    rank = int((problem.singular > RANK_CUTOFF * problem.singular[0]).sum())
    # The minimum-norm operator lies in the span of these directions, so truncation is exact.
    whitened, singular = np.ascontiguousarray(basis[:, :rank]), problem.singular[:rank]
    selection_features = selection.condensed[0] @ problem.directions[:rank].T / singular
    penalty, target = gamma / singular**2, np.ascontiguousarray(selection.projected)

    rows, columns = _get_lower_triangle(rank)
    gram_terms = whitened[:, rows] * whitened[:, columns]
    cross_terms = (whitened[:, :, None] * spectra[:, None]).reshape(len(spectra), -1)
    errors = score(
        gram_terms, cross_terms, population, draws, penalty, selection_features, target, _MIN_PIVOT
    )
    for resample in np.flatnonzero(errors < 0):  # whitening is invalid for a lower rank
        counts = np.bincount(population[draws[resample]], minlength=len(spectra))
        operator = LeastSquares.factorise(features, spectra, counts).solve(gamma)
        errors[resample] = selection.compute_squared_errors(operator)
    return errors


def draw_batches(seed: int, size: int, batch_sizes: list[int]) -> Iterator[NDArray]:
    """Yield (batch_size, size) random indices below `size`, as `equations.best_resamples` does."""
    generator = np.random.default_rng(seed)
    for batch_size in batch_sizes:
        yield generator.integers(size, size=(batch_size, size), dtype=np.int32)


def score_resamples(
    gram_terms: Array,
    cross_terms: Array,
    population: NDArray,
    draws: NDArray,
    penalty: Array,
    selection_features: Array,
    target: Array,
    min_pivot: float,
) -> Array:
    """Return ‖selection_features·Z − target‖² for each resample, or −1 if it is rank-deficient.

    A row of `gram_terms` is one sample's contribution to the lower triangle of UᵀWU, and a row of
    `cross_terms` is its contribution to UᵀWR.
    """
    resample_count, sample_count, rank = len(draws), len(gram_terms), len(penalty)
    cells = population.take(draws)
    cells += sample_count * np.arange(resample_count)[:, None]
    counts = np.bincount(cells.ravel(), minlength=resample_count * sample_count)
    weights = counts.reshape(resample_count, sample_count).astype(float)

    rows, columns = _get_lower_triangle(rank)
    grams = np.empty((rank, rank, resample_count))
    grams[rows, columns] = grams[columns, rows] = gram_terms.T @ weights.T
    diagonal = grams.reshape(rank * rank, resample_count)[:: rank + 1]
    diagonal += penalty[:, None]
    min_pivots = min_pivot * np.maximum(diagonal, 1.0)
    with np.errstate(all="ignore"):  # a singular matrix gives inf or NaN in its own resample only
        is_full_rank = (_invert_in_place(grams) > min_pivots).all(axis=0)
        # A Gram matrix's inverse is symmetric, so its transpose serves as well.
        gains = grams.T.reshape(resample_count * rank, rank) @ selection_features.T
        cross_sums = (weights @ cross_terms).reshape(resample_count, rank, target.shape[1])
        residuals = gains.reshape(resample_count, rank, len(target)).mT @ cross_sums
        residuals -= target
        residuals = residuals.reshape(resample_count, -1)
        return np.where(is_full_rank, np.vecdot(residuals, residuals), -1.0)


def _invert_in_place(matrices: Array) -> Array:
    """Invert (K, K, batch) positive definite `matrices`, and return the (K, batch) pivots.

    Gauss–Jordan elimination is vectorised over the batch. `np.linalg.inv` is slower at this size,
    and does not return the pivots.
    """
    pivots = np.empty(matrices.shape[1:])
    for i, row in enumerate(matrices):
        pivots[i], column = row[i], matrices[:, i, None].copy()
        matrices[:, i], row[i], column[i] = 0.0, 1.0, 0.0
        row /= pivots[i]
        matrices -= column * row
    return pivots
