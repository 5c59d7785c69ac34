"""Both papers in plain NumPy. The rest of specrec adds labels, checks and speed.

- Ribés and Schmitt, "Improving Spectral Reflectance Reconstruction Accuracy using Bootstrap".
- Lin, "Colour Fidelity in Spectral Reconstruction from RGB Images".

Arrays have a row for each of n samples: responses are (n, K) for K channels, and spectra (n, N)
for N wavelengths. An operator is (K, N), and the estimate is `responses @ operator`. The papers
put samples in columns, so their matrices are the transposes of these.

The examples assume `from specrec_core.equations import *`, which brings `np` too.

The field's other baselines and measures follow the papers' equations, at the end.
"""

from collections.abc import Callable
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.floating]

RANK_CUTOFF = 1e-14  # singular values below this fraction of the largest are rounding error
MRAE_FLOOR = 1e-3  # keeps a relative error finite on black
TIE_TOLERANCE = (
    1e-9  # errors this close are equal, so that rounding never picks the bootstrap's winner
)


# The camera


def capture(spectra: Array, sensitivities: Array) -> Array:
    """x = Sᵀr, a camera's response to a spectrum. Lin, equation 1.

    Parameters
    ----------
    spectra : (n, N)
    sensitivities : (N, K), with the illuminant multiplied in

    Returns
    -------
    responses : (n, K)

    >>> capture(np.array([[0.2, 0.4]]), np.array([[0.5], [0.5]]))
    array([[0.3]])
    """
    return spectra @ sensitivities


def quantise(responses: Array, bits: int | NDArray) -> Array:
    """round(x·L) / L with L = 2^bits − 1. Ribés and Schmitt, "Simulations".

    Parameters
    ----------
    responses : any shape, clipped here to 0–1
    bits : the sensor's bit depth

    Returns
    -------
    responses : each on the nearest of the sensor's levels

    >>> quantise(np.array([0.3, 1.2]), bits=2).round(3)
    array([0.333, 1.   ])
    """
    levels = 2**bits - 1
    return np.rint(responses.clip(0, 1) * levels) / levels


# Linear operators and the bootstrap


def pseudoinverse(responses: Array, spectra: Array, gamma: float = 0) -> Array:
    """Θ = R·pinv(C), the least-squares map from responses C to spectra R.

    Ribés and Schmitt, equation 1. With γ > 0 it is (CᵀC + γI)⁻¹CᵀR, which minimises
    ‖CΘ − R‖² + γ‖Θ‖²: Lin, equations 3 and 4.

    Parameters
    ----------
    responses : (n, K), or features of them
    spectra : (n, N)
    gamma : γ, the penalty on the operator's squared size

    Returns
    -------
    operator : (K, N)

    >>> pseudoinverse(np.array([[1.0], [2.0]]), np.array([[2.0, 3.0], [4.0, 6.0]]))
    array([[2., 3.]])
    """
    sample_count, channel_count = responses.shape
    # The penalty is K more samples, √γ·I, whose spectra are zero. This avoids forming CᵀC, which
    # would square the rounding error.
    penalised = np.vstack([responses, np.sqrt(gamma) * np.eye(channel_count)])
    return np.linalg.pinv(penalised, rtol=RANK_CUTOFF)[:, :sample_count] @ spectra


def principal_components(spectra: Array, count: int) -> Array:
    """B, the leading eigenvectors of RᵀR. The spectra are not centred, so operators stay linear.

    Parameters
    ----------
    spectra : (n, N)
    count : how many to keep

    Returns
    -------
    basis : (N, count), with the strongest last

    >>> abs(principal_components(np.array([[3.0, 4.0], [6.0, 8.0]]), 1)).ravel()
    array([0.6, 0.8])
    """
    return np.linalg.eigh(spectra.T @ spectra).eigenvectors[:, -count:]


def pca(responses: Array, spectra: Array, components: int, gamma: float = 0) -> Array:
    """Θ = B·A·pinv(C), where A = BᵀR. Burns's operator: Ribés and Schmitt, "Learning Paradigm".

    Parameters
    ----------
    responses, spectra, gamma : as for `pseudoinverse`
    components : how many principal components B to keep

    Returns
    -------
    operator : (K, N)

    >>> pca(np.array([[1.0], [2.0]]), np.array([[2.0, 3.0], [4.0, 6.0]]), components=1)
    array([[2., 3.]])
    """
    basis = principal_components(spectra, components)
    return pseudoinverse(responses, spectra @ basis, gamma) @ basis.T


def bootstrap(
    responses: Array,
    spectra: Array,
    selection_responses: Array,
    selection_spectra: Array,
    iterations: int = 100,
    rounds: int = 5,
    seed: int = 0,
    gamma: float = 0,
) -> list[tuple[Array, NDArray]]:
    """Fit on many resamples, and keep the Θ with the least ‖ΘC − R‖² on a selection set.

    Ribés and Schmitt, "Proposed algorithm". Each round draws from the last one's winner, as in
    their Figure 1.

    Parameters
    ----------
    responses, spectra, gamma : as for `pseudoinverse`
    selection_responses, selection_spectra : the set that picks the winners, their "test set"
    iterations : the resamples in a round
    rounds : how many winners are picked in turn
    seed : fixes the resamples

    Returns
    -------
    winners : each round's operator, and the rows that it was fitted on. Round 0 has every row.

    >>> responses, spectra = np.ones((2, 1)), np.array([[0.2], [0.6]])
    >>> bootstrap(responses, spectra, np.ones((1, 1)), np.array([[0.7]]))[-1]
    (array([[0.6]]), array([1, 1]))
    """

    def fit_rows(rows: NDArray) -> Array:
        return pseudoinverse(responses[rows], spectra[rows], gamma)

    def compute_error(rows: NDArray) -> float:
        return float(mse(selection_responses @ fit_rows(rows), selection_spectra).mean())

    winners = best_resamples(compute_error, len(responses), iterations, rounds, seed)
    return [(fit_rows(rows), rows) for rows in winners]


def best_resamples(
    error_of: Callable[[NDArray], float], size: int, iterations: int, rounds: int, seed: int
) -> list[NDArray]:
    """The bootstrap's loop, for any method: draw rows with replacement, and keep the best draw.

    Parameters
    ----------
    error_of : gives the selection error of a fit on some rows
    size : n, the number of rows
    iterations, rounds, seed : as for `bootstrap`

    Returns
    -------
    winners : the rows of each round's winner. Round 0 has every row.

    >>> best_resamples(np.sum, size=2, iterations=20, rounds=1, seed=0)
    [array([0, 1]), array([0, 0])]
    """
    rng, winners = np.random.default_rng(seed), [np.arange(size)]
    for _ in range(rounds):
        min_error = np.inf
        for indices in rng.integers(size, size=(iterations, size), dtype=np.int32):
            resample = np.sort(winners[-1][indices])
            if (error := error_of(resample)) < min_error * (1 - TIE_TOLERANCE):
                min_error, winner = error, resample
        winners.append(winner)
    return winners


# Lin's regressions, A+ and exact colour


def polynomial_exponents(
    channels: int, degree: int, root: bool = False
) -> list[tuple[Fraction, ...]]:
    """The terms of Lin's Table 1, as the power of each channel. There is no constant term.

    Parameters
    ----------
    channels : K
    degree : the maximum number of factors in a term
    root : whether to take the d-th root of a term of d factors

    Returns
    -------
    exponents : K fractions for each term, without repeats such as √(R²) = R

    >>> len(polynomial_exponents(3, 6)), len(polynomial_exponents(3, 6, root=True))
    (83, 55)
    """
    terms = (
        tuple(Fraction(factors.count(channel), order if root else 1) for channel in range(channels))
        for order in range(1, degree + 1)
        for factors in combinations_with_replacement(range(channels), order)
    )
    return list(dict.fromkeys(terms))


def polynomial_features(responses: Array, degree: int) -> Array:
    """φ(x) = R, G, B, R², RG, … Lin, equation 2 and Table 1. PR is `pseudoinverse` on these.

    Parameters
    ----------
    responses : (n, K)
    degree : the maximum number of factors in a term

    Returns
    -------
    features : (n, terms)

    >>> polynomial_features(np.array([[2.0, 3.0]]), degree=2)
    array([[2., 3., 4., 6., 9.]])
    """
    exponents = np.array(polynomial_exponents(responses.shape[1], degree), dtype=float)
    return (responses[:, None, :] ** exponents).prod(axis=2)


def root_polynomial_features(responses: Array, degree: int) -> Array:
    """φ(x) = R, G, B, √(RG), ∛(RG²), … Lin, Table 1. RPR is `pseudoinverse` on these.

    Parameters
    ----------
    responses : (n, K). Under a root, a negative one counts as zero
    degree : the maximum number of factors in a term

    Returns
    -------
    features : (n, terms), each proportional to the exposure

    >>> root_polynomial_features(np.array([[4.0, 9.0]]), degree=2)
    array([[4., 9., 6.]])
    """
    channel_count = responses.shape[1]
    exponents = np.array(polynomial_exponents(channel_count, degree, root=True), dtype=float)
    roots = (responses.clip(0)[:, None, :] ** exponents[channel_count:]).prod(axis=2)
    return np.hstack([responses, roots])


def unit_length(responses: Array) -> Array:
    """x / ‖x‖, a colour without its brightness. A+ finds neighbours among these.

    Parameters
    ----------
    responses : (n, K)

    Returns
    -------
    directions : (n, K). Black stays zero

    >>> unit_length(np.array([[3.0, 4.0]]))
    array([[0.6, 0.8]])
    """
    return responses / np.maximum(np.linalg.norm(responses, axis=1, keepdims=True), 1e-300)


def a_plus(
    query: Array, responses: Array, spectra: Array, anchors: Array, neighbours: int, gamma: float
) -> Array:
    """r ≈ R_qᵀX_q(X_qᵀX_q + γI)⁻¹x, where q is the anchor nearest to x. Lin, equation 9.

    The anchors and their neighbours are Lin's equation 5. Equations 6–8 lead to this one, which is
    `pseudoinverse` on each anchor's neighbours.

    Parameters
    ----------
    query : (m, K), the responses x to reconstruct
    responses, spectra, gamma : as for `pseudoinverse`
    anchors : (anchors, K) of unit length, the centres of clusters of the responses
    neighbours : how many samples near each anchor make its X_q and R_q

    Returns
    -------
    estimates : (m, N)

    >>> responses, spectra = np.eye(2), np.array([[0.2], [0.6]])
    >>> a_plus(np.array([[0.1, 0.5]]), responses, spectra, np.eye(2), neighbours=1, gamma=0)
    array([[0.3]])
    """
    nearest = np.argsort(-anchors @ unit_length(responses).T, axis=1)[:, :neighbours]
    operators = np.array([pseudoinverse(responses[rows], spectra[rows], gamma) for rows in nearest])
    anchor = (query @ anchors.T).argmax(axis=1)
    return np.vecmat(query, operators[anchor])


def exact_colour(estimates: Array, responses: Array, sensitivities: Array) -> Array:
    """r + S(SᵀS)⁻¹(x − Sᵀr), the nearest spectrum that meets Lin's equation 10 exactly.

    Parameters
    ----------
    estimates : (n, N)
    responses : (n, K), which the estimates should give back
    sensitivities : (N, K)

    Returns
    -------
    estimates : (n, N)

    >>> exact_colour(np.array([[0.1, 0.3]]), np.array([[0.3]]), np.array([[0.5], [0.5]]))
    array([[0.2, 0.4]])
    """
    residual = responses - capture(estimates, sensitivities)
    return estimates + residual @ np.linalg.pinv(sensitivities)


# Errors


def mse(estimates: Array, truth: Array) -> Array:
    """The mean of (r̂ − r)². The "RMS" in Ribés and Schmitt's Tables 1–3 has the size of this.

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    errors : (n,)

    >>> mse(np.array([[0.5, 0.5]]), np.array([[0.5, 0.7]]))
    array([0.02])
    """
    return ((estimates - truth) ** 2).mean(axis=-1)


def rmse(estimates: Array, truth: Array) -> Array:
    """√mse, the true root mean square error. Ribés and Schmitt, "Proposed algorithm".

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    errors : (n,)

    >>> rmse(np.array([[0.5, 0.5]]), np.array([[0.4, 0.6]]))
    array([0.1])
    """
    return np.sqrt(mse(estimates, truth))


def mae(estimates: Array, truth: Array) -> Array:
    """The mean of |r̂ − r|, the L₁ error of Ribés and Schmitt's Table 4.

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    errors : (n,)

    >>> mae(np.array([[0.5, 0.5]]), np.array([[0.5, 0.7]]))
    array([0.1])
    """
    return abs(estimates - truth).mean(axis=-1)


def mrae(estimates: Array, truth: Array) -> Array:
    """The mean of |r̂ − r| / max(r, 0.001). It picks γ in the validation of Lin's section 3.1.

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    errors : (n,)

    >>> mrae(np.array([[0.3, 0.5]]), np.array([[0.2, 0.5]]))
    array([0.25])
    """
    return (abs(estimates - truth) / np.maximum(truth, MRAE_FLOOR)).mean(axis=-1)


def improvement[Errors: (float, Array)](before: Errors, after: Errors) -> Errors:
    """100·(before − after) / before. Ribés and Schmitt, equation 2.

    Parameters
    ----------
    before, after : the errors without and with the bootstrap

    Returns
    -------
    gain : in percent

    >>> round(improvement(0.0010810, 0.0005168), 1)
    52.2
    """
    return 100 * (before - after) / before


def cielab(relative_xyz: Array) -> Array:
    """L = 116·f(Y) − 16, a = 500·(f(X) − f(Y)), b = 200·(f(Y) − f(Z)). Lin, Figure 2.

    f is the cube root, with a straight line near black.

    Parameters
    ----------
    relative_xyz : (n, 3), CIE XYZ divided by the white's

    Returns
    -------
    lab : (n, 3)

    >>> cielab(np.ones((1, 3)))
    array([[100.,   0.,   0.]])
    """
    line = relative_xyz * (841 / 108) + 4 / 29
    x, y, z = np.unstack(np.where(line > 6 / 29, np.cbrt(relative_xyz), line), axis=-1)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def delta_e76(lab: Array, other: Array) -> Array:
    """ΔE = ‖Lab₁ − Lab₂‖, the CIE 1976 colour difference. Lin, section 3.2.

    Parameters
    ----------
    lab, other : (n, 3)

    Returns
    -------
    differences : (n,). About 1 is just visible

    >>> delta_e76(np.array([[50.0, 3.0, 0.0]]), np.array([[50.0, 0.0, 4.0]]))
    array([5.])
    """
    return np.linalg.norm(lab - other, axis=-1)


# Beyond the two papers: the field's baselines


def wiener(sensitivities: Array, correlation: Array, noise: float | Array = 0) -> Array:
    """Θ = KS(SᵀKS + Σ)⁻¹, the linear map with the least expected error. Pratt and Mancill, 1976.

    Parameters
    ----------
    sensitivities : (N, K), the S of `capture`
    correlation : (N, N), the mean of rrᵀ over the expected spectra
    noise : Σ's diagonal, the variance of the noise: one number, or one for each channel

    Returns
    -------
    operator : (K, N)

    >>> wiener(np.array([[0.5], [0.5]]), np.eye(2), noise=0.5)
    array([[0.5, 0.5]])
    """
    cross = sensitivities.T @ correlation
    noisy = cross @ sensitivities + noise * np.eye(len(cross))
    return np.linalg.pinv(noisy, rtol=RANK_CUTOFF) @ cross


def matrix_r(estimates: Array, xyz: Array, observer: Array) -> Array:
    """A(AᵀA)⁻¹t + (I − R)r, with Cohen's R = A(AᵀA)⁻¹Aᵀ. Zhao and Berns, 2007.

    The part of r that the eye sees is replaced, so this is `exact_colour` for the eye.

    Parameters
    ----------
    estimates : (n, N), the spectra r from one regression
    xyz : (n, 3), the colours t from another, which is fitted for colour
    observer : (N, 3), the weights A from spectra to XYZ under an illuminant

    Returns
    -------
    estimates : (n, N), whose colours are `xyz`

    >>> matrix_r(np.full((1, 4), 0.5), np.array([[0.1, 0.2, 0.3]]), np.eye(4, 3))
    array([[0.1, 0.2, 0.3, 0.5]])
    """
    return exact_colour(estimates, xyz, observer)


def gaussian_kernel(first: Array, second: Array, length: float) -> Array:
    """k(x, x′) = exp(−‖x − x′‖² / 2ℓ²), how alike the spectra of two responses should be.

    Parameters
    ----------
    first, second : (m, K) and (n, K) responses
    length : ℓ, the distance over which responses stay alike

    Returns
    -------
    covariances : (m, n)

    >>> gaussian_kernel(np.zeros((1, 1)), np.array([[0.0], [1.0]]), length=1).round(3)
    array([[1.   , 0.607]])
    """
    squares = (first**2).sum(axis=1)[:, None] - 2 * first @ second.T + (second**2).sum(axis=1)
    return np.exp(-squares / (2 * length**2))


def gaussian_process(responses: Array, spectra: Array, length: float, noise: float) -> Array:
    """α = (k(X, X) + σ²I)⁻¹R, and the estimate is k(x, X)·α. Rasmussen and Williams, 2006.

    Parameters
    ----------
    responses, spectra : (n, K) and (n, N). Far from them the estimate falls to zero
    length : as for `gaussian_kernel`
    noise : σ², the variance of the spectra that the responses do not explain

    Returns
    -------
    coefficients : (n, N), for `gaussian_kernel(query, responses, length) @ coefficients`

    >>> gaussian_process(np.ones((1, 1)), np.array([[0.2, 0.6]]), length=1, noise=1)
    array([[0.1, 0.3]])
    """
    covariances = gaussian_kernel(responses, responses, length)
    return np.linalg.solve(covariances + noise * np.eye(len(responses)), spectra)


# Beyond the two papers: the field's measures


def gfc(estimates: Array, truth: Array) -> Array:
    """|r̂·r| / (‖r̂‖‖r‖), the goodness-of-fit coefficient. Romero and others, 1997.

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    fits : (n,), 1 for the same shape at any brightness. NaN for black, which has no shape

    >>> gfc(np.array([[1.0, 0.0]]), np.array([[3.0, 4.0]]))
    array([0.6])
    """
    return abs(np.cos(np.radians(spectral_angle(estimates, truth))))


def spectral_angle(estimates: Array, truth: Array) -> Array:
    """arccos(r̂·r / (‖r̂‖‖r‖)), the angle of the spectral angle mapper. Kruse and others, 1993.

    Parameters
    ----------
    estimates, truth : (n, N)

    Returns
    -------
    angles : (n,), in degrees. NaN for black, which has no direction

    >>> spectral_angle(np.array([[1.0, 0.0]]), np.array([[1.0, 1.0]]))
    array([45.])
    """
    lengths = np.sqrt(np.vecdot(estimates, estimates) * np.vecdot(truth, truth))
    cosines = np.vecdot(estimates, truth) / np.where(lengths > 0, lengths, np.nan)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def psnr(mean_squared_error: Array, peak: float = 1) -> Array:
    """10·log₁₀(peak² / mse), the peak signal-to-noise ratio.

    Parameters
    ----------
    mean_squared_error : any shape
    peak : the largest possible value

    Returns
    -------
    ratios : in decibels, infinite where there is no error

    >>> psnr(np.array([1e-4]))
    array([40.])
    """
    with np.errstate(divide="ignore"):
        return 10 * np.log10(peak**2 / mean_squared_error)


def ssim(x: Array, y: Array, peak: float = 1) -> Array:
    """(2μₓμᵧ + c₁)(2σₓᵧ + c₂) / ((μₓ² + μᵧ² + c₁)(σₓ² + σᵧ² + c₂)). Wang and others, 2004.

    Parameters
    ----------
    x, y : (height, width), one band of each image
    peak : the largest possible value, which sets c₁ and c₂

    Returns
    -------
    similarities : (height − 10, width − 10), one for each whole 11 × 11 Gaussian window

    >>> ssim(np.eye(11), np.eye(11))
    array([[1.]])
    """
    from scipy.ndimage import gaussian_filter

    def average_windows(image: Array) -> Array:
        return gaussian_filter(image, sigma=1.5, radius=5)[5:-5, 5:-5]

    c1, c2 = (0.01 * peak) ** 2, (0.03 * peak) ** 2
    mean_x, mean_y = average_windows(x), average_windows(y)
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    covariance, variances = average_windows(x * y) - product, average_windows(x**2 + y**2) - squares
    return (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))


def delta_e94(reference: Array, other: Array) -> Array:
    """√(ΔL² + (ΔC / (1 + 0.045C))² + (ΔH / (1 + 0.015C))²), CIE 1994 for the graphic arts.

    Parameters
    ----------
    reference, other : (n, 3) in CIELAB. C is the chroma of the reference, so their order matters

    Returns
    -------
    differences : (n,)

    >>> delta_e94(np.array([[50.0, 0.0, 0.0]]), np.array([[53.0, 0.0, 4.0]]))
    array([5.])
    """
    delta_l, delta_a, delta_b = np.unstack(reference - other, axis=-1)
    chroma, other_chroma = (np.linalg.norm(lab[..., 1:], axis=-1) for lab in (reference, other))
    delta_c = chroma - other_chroma
    delta_h = np.sqrt(np.maximum(delta_a**2 + delta_b**2 - delta_c**2, 0))
    terms = [delta_l, delta_c / (1 + 0.045 * chroma), delta_h / (1 + 0.015 * chroma)]
    return np.linalg.norm(terms, axis=0)


def delta_e2000(lab: Array, other: Array) -> Array:
    """√(ΔL² + ΔC² + ΔH² + R·ΔC·ΔH) of weighted differences: CIEDE2000, CIE 142-2001.

    Parameters
    ----------
    lab, other : (n, 3) in CIELAB

    Returns
    -------
    differences : (n,)

    >>> delta_e2000(np.array([[50, 2.6772, -79.7751]]), np.array([[50, 0, -82.7485]])).round(4)
    array([2.0425])
    """

    def compute_chroma_weight(chroma: Array) -> Array:
        return np.sqrt(chroma**7 / (chroma**7 + 25.0**7))

    (l1, a1, b1), (l2, a2, b2) = np.unstack(lab, axis=-1), np.unstack(other, axis=-1)
    a_scale = 1.5 - compute_chroma_weight((np.hypot(a1, b1) + np.hypot(a2, b2)) / 2) / 2
    chroma1, chroma2 = np.hypot(a_scale * a1, b1), np.hypot(a_scale * a2, b2)
    hue1 = np.degrees(np.arctan2(b1, a_scale * a1)) % 360
    hue2 = np.degrees(np.arctan2(b2, a_scale * a2)) % 360
    # Take the shorter arc. The tolerance stops rounding from reversing it for opposite hues.
    arc = hue2 - hue1
    arc = np.where(abs(arc) > 180 + 1e-10, arc - 360 * np.sign(arc), arc)
    lightness, chroma, hue = (l1 + l2) / 2, (chroma1 + chroma2) / 2, (hue1 + arc / 2) % 360

    cosines = np.cos(np.radians([hue - 30, 2 * hue, 3 * hue + 6, 4 * hue - 63]))
    hue_weight = 1 - 0.17 * cosines[0] + 0.24 * cosines[1] + 0.32 * cosines[2] - 0.20 * cosines[3]
    chord = 2 * np.sqrt(chroma1 * chroma2) * np.sin(np.radians(arc / 2))
    delta_l = (l2 - l1) / (1 + 0.015 * (lightness - 50) ** 2 / np.sqrt(20 + (lightness - 50) ** 2))
    delta_c = (chroma2 - chroma1) / (1 + 0.045 * chroma)
    delta_h = chord / (1 + 0.015 * chroma * hue_weight)
    blue_angle = np.radians(60 * np.exp(-(((hue - 275) / 25) ** 2)))
    rotation = -2 * compute_chroma_weight(chroma) * np.sin(blue_angle)
    return np.sqrt(delta_l**2 + delta_c**2 + delta_h**2 + rotation * delta_c * delta_h)
