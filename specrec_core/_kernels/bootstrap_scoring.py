"""Compiled random draws and scoring for large bootstrap searches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.matmul import MATMUL_COLUMNS, MATMUL_ROWS, multiply_transposed
from specrec_core.equations import Array

# Resamples are solved in groups of this size, if their sums fit in cache.
_GROUP_SIZE, _MAX_GROUP_VALUES = 5 * MATMUL_COLUMNS, 2**17


def draw_batches(seed: int, size: int, batch_sizes: list[int]) -> Iterator[NDArray]:
    """Yield the same values as `Generator.integers(size, size=(batch_size, size), dtype=int32)`."""
    generator, indices = np.random.default_rng(seed).bit_generator, np.empty(0, np.uint32)
    for batch_size in batch_sizes:
        while (missing_count := batch_size * size - len(indices)) > 0:
            words = generator.random_raw((missing_count + 1) // 2).view(np.uint32)
            drawn = bound_random_words(words, size)
            indices = np.concatenate([indices, drawn]) if len(indices) else drawn
        yield indices[: batch_size * size].reshape(batch_size, size)
        indices = indices[batch_size * size :]


@compiled
def bound_random_words(words: NDArray, size: int) -> NDArray:
    """Map uint32 `words` to range(size) in place, by Lemire's method. It drops biased words."""
    factor, threshold, min_remainder = np.uint64(size), 2**32 % size, np.uint32(2**32 - 1)
    for i in range(len(words)):
        min_remainder = min(min_remainder, np.uint32(words[i] * factor))
    if min_remainder < threshold:
        accepted_count = 0
        for word in words:
            words[accepted_count] = word
            accepted_count += 1 if np.uint32(word * factor) >= threshold else 0
        words = words[:accepted_count]
    for i in range(len(words)):
        words[i] = (words[i] * factor) >> np.uint64(32)
    return words


def score_resamples(gram_terms: Array, cross_terms: Array, *arguments: NDArray | float) -> Array:
    """Compiled version of `methods.bootstrap_search.score_resamples`."""
    padding = np.zeros(
        (len(gram_terms), -(gram_terms.shape[1] + cross_terms.shape[1]) % MATMUL_ROWS)
    )
    return _score_in_groups(np.hstack([gram_terms, cross_terms, padding]), *arguments)


@compiled
def _score_in_groups(
    moments: Array,
    population: NDArray,
    draws: NDArray,
    penalty: Array,
    selection_features: Array,
    target: Array,
    min_pivot: float,
) -> Array:
    width = _GROUP_SIZE if moments.shape[1] * _GROUP_SIZE <= _MAX_GROUP_VALUES else MATMUL_COLUMNS
    counts, sums = np.empty((len(moments), width)), np.empty((moments.shape[1], width))
    errors = np.empty(len(draws) + width)
    for start in range(0, len(draws), width):
        group = draws[start : start + width]
        counts[:] = 0.0
        for resample in range(len(group)):
            for index in group[resample]:
                counts[np.uint64(population[index]), resample] += 1
        multiply_transposed(moments, counts, sums)
        group_errors = errors[start : start + width]
        _solve_and_score(sums, penalty, selection_features, target, min_pivot, group_errors)
    return errors[: len(draws)]


@compiled
def _solve_and_score(
    sums: Array,
    penalty: Array,
    selection_features: Array,
    target: Array,
    min_pivot: float,
    errors: Array,
) -> None:
    """Solve by Cholesky factorisation, vectorised over the resamples along the last axis.

    `sums` holds the lower triangle of UᵀWU, then UᵀWR. A rank-deficient resample's error is −1.
    """
    rank, band_count, count = len(penalty), target.shape[1], len(errors)
    is_deficient = np.zeros(count, np.bool_)
    value = np.empty(count)
    for i in range(rank):
        row = i * (i + 1) // 2
        for j in range(i + 1):
            pivot_row = j * (j + 1) // 2
            for n in range(count):
                value[n] = sums[row + j, n]
            for k in range(j):
                for n in range(count):
                    value[n] -= sums[row + k, n] * sums[pivot_row + k, n]
            for n in range(count):
                if j < i:
                    sums[row + j, n] = value[n] * sums[pivot_row + j, n]
                else:  # the diagonal is stored as its reciprocal
                    pivot = value[n] + penalty[i]
                    is_deficient[n] |= pivot <= min_pivot * max(sums[row + i, n] + penalty[i], 1.0)
                    sums[row + i, n] = 1.0 if is_deficient[n] else 1 / np.sqrt(pivot)

    # A row of the selection set gives h = (UᵀWU + penalty)⁻¹·row, and then h·UᵀWR for all bands.
    # The rank is padded with zeros, so that four terms are summed between a load and a store.
    errors[:] = 0.0
    solved, cross_sums = np.zeros((rank + -rank % 4, count)), sums[rank * (rank + 1) // 2 :]
    for sample in range(len(target)):
        for i in range(rank):
            row = i * (i + 1) // 2
            value[:] = selection_features[sample, i]
            for k in range(i):
                for n in range(count):
                    value[n] -= sums[row + k, n] * solved[k, n]
            for n in range(count):
                solved[i, n] = value[n] * sums[row + i, n]
        for i in range(rank - 1, -1, -1):
            row = i * (i + 1) // 2
            for n in range(count):
                value[n] = solved[i, n] * sums[row + i, n]
                solved[i, n] = value[n]
            for k in range(i):
                for n in range(count):
                    solved[k, n] -= sums[row + k, n] * value[n]
        for band in range(band_count):
            value[:] = -target[sample, band]
            for k in range(0, rank, 4):
                a, b = k * band_count + band, min(k + 1, rank - 1) * band_count + band
                c, d = (
                    min(k + 2, rank - 1) * band_count + band,
                    min(k + 3, rank - 1) * band_count + band,
                )
                for n in range(count):
                    first = solved[k, n] * cross_sums[a, n] + solved[k + 1, n] * cross_sums[b, n]
                    second = (
                        solved[k + 2, n] * cross_sums[c, n] + solved[k + 3, n] * cross_sums[d, n]
                    )
                    value[n] += first + second
            for n in range(count):
                errors[n] += value[n] * value[n]
    for n in range(count):
        if is_deficient[n]:
            errors[n] = -1.0
