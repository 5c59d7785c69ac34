"""Numba kernels that project a spectrum onto the nonnegative spectra with a given response.

The projection of r is max(r + λ @ directions, 0), and Newton's method on the dual problem finds λ.
Pixels are columns, so that one vector instruction processes many of them.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.matmul import MATMUL_COLUMNS, multiply_transposed, pad_columns
from specrec_core.equations import Array

_REGULARISATION = 1e-13  # keeps the dual problem solvable when the constraints are infeasible
_TOLERANCE = 3e-6  # of a residual, relative to the spectrum's peak
_MAX_BATCH_STEPS, _MAX_LINE_SEARCH_STEPS = 5, 200


class MetamerConstraint(NamedTuple):
    """The matrix D of the constraint D·r = target, in the forms for `multiply_transposed`."""

    directions: Array  # D, as (direction, wavelength), with orthonormal rows
    to_spectra: Array  # D, padded
    to_targets: Array  # Dᵀ, padded
    to_hessian: Array  # each band's outer product, as (wavelength, direction²), padded
    spike_threshold: float

    @classmethod
    def from_directions(cls, directions: Array, spike_threshold: float) -> Self:
        outer = (directions[:, None] * directions).reshape(-1, directions.shape[1])
        padded = pad_columns(directions), pad_columns(directions.T), pad_columns(outer.T)
        return cls(np.ascontiguousarray(directions), *padded, spike_threshold)


@compiled(inline="always")
def project_onto_metamers(constraint: MetamerConstraint, targets: Array, spectra: Array) -> None:
    """Overwrite each column r of `spectra` with the nearest one that has D·r = target and r >= 0.

    Only D·r = target is enforced if both cannot hold, or if r >= 0 needs a spike in a weakly
    observed band: a value above both `spike_threshold` and 10 times the peak of r.
    The number of columns must be a multiple of `MATMUL_COLUMNS`.
    """
    pixels = _project_linearly(constraint, targets, spectra)
    multipliers = np.zeros(len(constraint.directions))
    for start in range(0, len(pixels), MATMUL_COLUMNS):
        for pixel in _project_batch(constraint, spectra, pixels[start : start + MATMUL_COLUMNS]):
            _project_pixel(constraint, targets[:, pixel], spectra[:, pixel], multipliers)


@compiled
def _project_linearly(
    constraint: MetamerConstraint, targets: Array, spectra: Array
) -> NDArray[np.int64]:
    """Enforce D·r = target in place. Return the indices of the columns with a negative value."""
    directions, to_spectra, to_targets, _, _ = constraint
    rank, (band_count, pixel_count) = len(directions), spectra.shape
    residuals = np.empty((to_targets.shape[1], pixel_count))
    change = np.empty((to_spectra.shape[1], pixel_count))
    multiply_transposed(to_targets, spectra, residuals)
    for i in range(rank):
        for pixel in range(pixel_count):
            residuals[i, pixel] = targets[i, pixel] - residuals[i, pixel]
    multiply_transposed(to_spectra, residuals[:rank], change)
    negative_counts = np.zeros(pixel_count, np.int64)
    for band in range(band_count):
        for pixel in range(pixel_count):
            spectra[band, pixel] = value = spectra[band, pixel] + change[band, pixel]
            negative_counts[pixel] += value < 0
    indices, index_count = np.empty(pixel_count, np.int64), 0
    for pixel in range(pixel_count):
        indices[index_count] = pixel
        index_count += negative_counts[pixel] > 0
    return indices[:index_count]


@compiled
def _project_batch(
    constraint: MetamerConstraint, spectra: Array, pixels: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Take full Newton steps, which converge for nearly all `pixels`. Return the other pixels."""
    directions, to_spectra, to_targets, to_hessian, spike_threshold = constraint
    (rank, band_count), lanes = directions.shape, MATMUL_COLUMNS
    initial, active = np.zeros((band_count, lanes)), np.zeros((band_count, lanes))
    deficit, step = np.zeros((band_count, lanes)), np.zeros((to_targets.shape[1], lanes))
    change, hessian = np.zeros((to_spectra.shape[1], lanes)), np.zeros((to_hessian.shape[1], lanes))
    for band in range(band_count):
        for lane in range(len(pixels)):
            initial[band, lane] = spectra[band, pixels[lane]]
    for _ in range(_MAX_BATCH_STEPS):
        if not _update_active_set(initial.ravel(), change.ravel(), active.ravel(), deficit.ravel()):
            break
        # Given the active bands, which end below zero, λ solves (I − D₋D₋ᵀ)·λ = D₋·r₋.
        multiply_transposed(to_targets, deficit, step)
        multiply_transposed(to_hessian, active, hessian)
        for entry in range(rank * rank):
            identity = 1.0 if entry % (rank + 1) == 0 else 0.0
            for lane in range(lanes):
                hessian[entry, lane] = identity - hessian[entry, lane]
        _solve_cholesky(hessian, step[:rank])
        multiply_transposed(to_spectra, step[:rank], change)
    violations, remaining_count = np.zeros(lanes, np.int64), 0
    for band in range(band_count):
        for lane in range(len(violations)):
            value, is_active = initial[band, lane] + change[band, lane], active[band, lane] > 0
            violations[lane] += ((value < 0) != is_active) | (value > spike_threshold)
    for lane in range(len(pixels)):
        pixel, has_converged = pixels[lane], violations[lane] == 0
        for i in range(rank):
            has_converged &= hessian[i * rank + i, lane] > 1e-3  # a small pivot amplifies rounding
        for band in range(band_count if has_converged else 0):
            spectra[band, pixel] = max(initial[band, lane] + change[band, lane], 0.0)
        pixels[remaining_count] = pixel
        remaining_count += not has_converged
    return pixels[:remaining_count]


@compiled
def _update_active_set(initial: Array, change: Array, active: Array, deficit: Array) -> float:
    """Set `active` to 1 where initial + change < 0. Return the number of entries that changed."""
    changed_count = 0.0
    for i in range(len(initial)):
        is_active = 1.0 if initial[i] + change[i] < 0 else 0.0
        changed_count += abs(is_active - active[i])
        active[i], deficit[i] = is_active, is_active * initial[i]
    return changed_count


@compiled
def _project_pixel(
    constraint: MetamerConstraint, target: Array, out: Array, multipliers: Array
) -> None:
    """Project `out` by Newton's method with an exact line search, which always converges.

    `multipliers` holds the previous pixel's λ on entry, and is overwritten with this pixel's.
    """
    directions = constraint.directions
    rank, band_count = directions.shape
    peak = min_squared_distance = 0.0
    for band in range(band_count):
        peak = max(peak, abs(out[band]))
    max_value, tolerance = max(constraint.spike_threshold, 10 * peak), _TOLERANCE * peak
    if _is_proven_infeasible(directions, target, multipliers, tolerance, max_value):
        return
    residual, step, hessian = np.empty(rank), np.empty((rank, 1)), np.empty((rank * rank, 1))
    spectrum, change = np.empty(band_count), np.empty(band_count)
    for band in range(band_count):
        spectrum[band] = out[band]
    for i in range(rank):
        multipliers[i] = 0
    for _ in range(_MAX_LINE_SEARCH_STEPS):
        _compute_residual(directions, target, spectrum, residual)
        for i in range(rank):
            step[i, 0] = residual[i] = residual[i] - _REGULARISATION * multipliers[i]
            for j in range(i + 1):
                total = _REGULARISATION * (i == j)
                for band in range(band_count):
                    total += directions[i, band] * directions[j, band] * (spectrum[band] > 0)
                hessian[i * rank + j, 0] = total
        _solve_cholesky(hessian, step)
        for band in range(band_count):
            change[band] = 0
        slope = penalty_curvature = 0.0
        for i in range(rank):
            component = step[i, 0]
            slope += residual[i] * component
            penalty_curvature += _REGULARISATION * component**2
            for band in range(band_count):
                change[band] += component * directions[i, band]
        if not slope > (1e-10 * peak) ** 2:
            break
        length, has_converged = _find_step_length(spectrum, change, slope, penalty_curvature)
        for i in range(rank):
            multipliers[i] += length * step[i, 0]
        for band in range(band_count):
            spectrum[band] += length * change[band]
        min_squared_distance += slope * length  # a lower bound, from `out` to the solution
        if has_converged or min_squared_distance > band_count * max_value**2:
            break
    _compute_residual(directions, target, spectrum, residual)
    is_feasible = True
    for i in range(rank):
        is_feasible &= abs(residual[i]) <= tolerance
    for band in range(band_count):
        is_feasible &= spectrum[band] <= max_value
    for band in range(band_count if is_feasible else 0):
        out[band] = max(spectrum[band], 0.0)


@compiled
def _is_proven_infeasible(
    directions: Array, target: Array, multipliers: Array, tolerance: float, max_value: float
) -> bool:
    """Return whether `multipliers` prove that no spectrum within 0–`max_value` gives `target`."""
    gap = 0.0
    for i in range(len(target)):
        gap += multipliers[i] * target[i] - tolerance * abs(multipliers[i])
    for band in range(directions.shape[1]):
        weight = 0.0
        for i in range(len(target)):
            weight += multipliers[i] * directions[i, band]
        gap -= max_value * max(weight, 0.0)
    return gap > 0


@compiled
def _compute_residual(directions: Array, target: Array, spectrum: Array, out: Array) -> None:
    for i in range(len(target)):
        total = target[i]
        for band in range(len(spectrum)):
            total -= directions[i, band] * max(spectrum[band], 0.0)
        out[i] = total


@compiled
def _find_step_length(
    spectrum: Array, change: Array, slope: float, penalty_curvature: float
) -> tuple[float, bool]:
    """Return the optimal step along `change`, and whether it is 1 with no band crossing zero."""
    length = 0.0
    while True:
        curvature, next_crossing = penalty_curvature, np.inf
        for band in range(len(spectrum)):
            crossing = -spectrum[band] / change[band]
            is_ahead, is_rising = crossing > length, change[band] > 0
            curvature += change[band] ** 2 * (is_ahead != is_rising)
            next_crossing = min(next_crossing, crossing if is_ahead else np.inf)
        if not length + slope / curvature > next_crossing:
            return length + slope / curvature, length == 0 and abs(slope / curvature - 1) < 1e-9
        slope -= curvature * (next_crossing - length)
        length = next_crossing


@compiled
def _solve_cholesky(matrices: Array, rhs: Array) -> None:
    """Solve one system for each column, in place. A column of `matrices` is a row-major matrix."""
    size, system_count = rhs.shape
    for i in range(size):
        row = i * size
        for j in range(i + 1):
            for k in range(j):
                for s in range(system_count):
                    matrices[row + j, s] -= matrices[row + k, s] * matrices[j * size + k, s]
            for s in range(system_count if j < i else 0):
                matrices[row + j, s] /= matrices[j * size + j, s]
                rhs[i, s] -= matrices[row + j, s] * rhs[j, s]
        for s in range(system_count):
            matrices[row + i, s] = np.sqrt(max(matrices[row + i, s], _REGULARISATION))
            rhs[i, s] /= matrices[row + i, s]
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            for s in range(system_count):
                rhs[i, s] -= matrices[k * size + i, s] * rhs[k, s]
        for s in range(system_count):
            rhs[i, s] /= matrices[i * size + i, s]
