"""The library beside the code that people write today, tuned NumPy, and the machine's limit.

Every implementation of a case must give the same result.
"""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np
import xarray as xr
from inputs import CAMERA, create_photograph
from scipy.spatial import cKDTree
from sklearn.linear_model import Ridge
from sklearn.preprocessing import PolynomialFeatures
from threadpoolctl import threadpool_limits
from timing import Timing, measure_call, print_heading, print_row

import specrec_core as sr
from specrec_core import equations
from specrec_core.colour.colorimetry import SRGB_TO_XYZ
from specrec_core.datasets.cache import is_downloaded
from specrec_core.methods.networks.hscnn_architecture import apply_layers, get_kernel_shapes

with warnings.catch_warnings(action="ignore"):
    import colour

GAMMA = 1e-6
CORE_COUNT = os.process_cpu_count() or 1
TILE = 2_048  # pixels whose terms stay in cache
BUDGET_SECONDS = 0.5  # seconds of repeats for each timing

# The machine's limit


def run_on_all_cores(work: Callable, items: Any) -> None:
    with threadpool_limits(1), ThreadPoolExecutor(CORE_COUNT) as pool:
        list(pool.map(work, items))


@cache
def measure_multiply_add_rate() -> float:
    """BLAS on large float32 matrices: the most arithmetic that any code gets from these cores."""
    square = np.ones((1_500, 1_500), np.float32)
    timing = measure_call(
        lambda: run_on_all_cores(lambda _: square @ square, range(CORE_COUNT)), BUDGET_SECONDS
    )
    return CORE_COUNT * len(square) ** 3 / timing.seconds


@cache
def measure_fill_rate() -> float:
    """Filling new memory, as every result must."""

    def fill() -> None:
        run_on_all_cores(lambda part: part.fill(1), np.array_split(np.empty(2**25), CORE_COUNT))

    return 8 * 2**25 / measure_call(fill, BUDGET_SECONDS).seconds


def compute_time_limit(multiply_adds: float, output: np.ndarray) -> tuple[float, str]:
    """The least time for this work, and what sets it."""
    arithmetic = multiply_adds / measure_multiply_add_rate(), "arithmetic"
    return max(arithmetic, (output.nbytes / measure_fill_rate(), "memory"))


# One row


def print_comparison(
    name: str,
    actual: Callable,
    baseline_call: Callable,
    tolerance: float,
    tiled: Callable | None = None,
    multiply_adds: float | None = None,
) -> None:
    fast = measure_call(actual, BUDGET_SECONDS)
    answer, differences, cells = np.ravel(fast.result), [], []
    for baseline in (baseline_call, tiled):
        if baseline is None:
            cells += ["", ""]
            continue
        slow = (
            measure_slow_call(baseline)
            if baseline is baseline_call
            else measure_call(baseline, BUDGET_SECONDS)
        )
        differences.append(compute_max_difference(answer, np.ravel(slow.result)))
        cells += [f"{1e3 * slow.seconds:,.0f} ms", f"{slow.seconds / fast.seconds:,.1f}×"]
    assert max(differences) <= tolerance, f"{name}: the answers differ by {max(differences):.2g}"
    bound = ""
    if multiply_adds:
        seconds, cause = compute_time_limit(multiply_adds, answer)
        bound = f"{1e3 * seconds:,.0f} ms ({cause})"
    print_row(name, fast, *cells, bound, f"{max(differences):.0e}")


def measure_slow_call(work: Callable) -> Timing:
    """The usual code is slow, so it gets a second run only if the first took under four seconds."""
    times: list[float] = []
    while len(times) < 2 and sum(times) < 4:
        result, start = None, perf_counter()  # so that two results are never held at once
        result = work()
        times.append(perf_counter() - start)
    return Timing(min(times), np.nan, result)


def compute_max_difference(actual: np.ndarray, expected: np.ndarray) -> float:
    """Relative where values pass 1, as they do far from the training data."""
    parts = (slice(start, start + 2**20) for start in range(0, len(actual), 2**20))
    return max(
        (abs(actual[part] - expected[part]) / abs(expected[part]).clip(1)).max() for part in parts
    )


# The bootstrap


def run_paper_bootstrap(responses: Any, spectra: Any, tests: Any, truth: Any) -> np.ndarray:
    """Only `pinv` and the error are in the loop, so it is no slower than it must be."""

    def fit_operator(rows: np.ndarray) -> np.ndarray:
        return np.linalg.pinv(responses[rows]) @ spectra[rows]

    def compute_error(rows: np.ndarray) -> float:
        return ((tests @ fit_operator(rows) - truth) ** 2).sum()

    return fit_operator(equations.best_resamples(compute_error, len(responses), 1000, 20, 0)[-1])


def benchmark_bootstrap() -> None:
    camera = sr.Camera.gaussian(7, 12)

    def benchmark_sets(title: str, chart: xr.DataArray, selection: xr.DataArray) -> None:
        training, chosen = (camera.capture(chart), chart), (camera.capture(selection), selection)
        model = sr.Bootstrap(iterations=1000, rounds=20)
        print_comparison(
            f"Bootstrap, 20 × 1,000: {title}",
            lambda: model.fit(*training, selection=chosen).at_round(20).operator_,
            partial(run_paper_bootstrap, *(array.values for array in (*training, *chosen))),
            1e-9,
        )

    load = sr.load_reflectances
    if {"colorchecker_dc", "kremer", "artists", "colorchecker_sg"} <= set(sr.list_reflectances()):
        benchmark_sets("DC, selected on Kremer", load("colorchecker_dc"), load("kremer"))
        benchmark_sets(
            "254 paints, selected on SG", load("kremer", "artists")[:254], load("colorchecker_sg")
        )
    else:
        benchmark_sets("aces190, selected on cie99", load("aces190"), load("cie99"))
        benchmark_sets(
            "254 built materials, selected on aces190", load("built")[:254], load("aces190")
        )


# Images


def compute_root_terms(model: sr.RootPolynomial, pixels: np.ndarray) -> np.ndarray:
    """Each power of each channel is taken once, and the terms are products of those."""
    exponents, lit = model.features(3).exponents, pixels.clip(0).T
    powers = {(c, e): lit[c] ** float(e) for c in range(3) for e in {term[c] for term in exponents}}
    terms = [powers[0, r] * powers[1, g] * powers[2, b] for r, g, b in exponents[3:]]
    return np.array([*pixels.T, *terms]).T


def compute_polynomial_terms(pixels: np.ndarray) -> np.ndarray:
    """PR6's, in scikit-learn's order, with one NumPy call for each channel of each degree."""
    terms = np.empty((83, len(pixels)))
    terms[:3], starts, end = pixels.T, [0, 1, 2], 3
    for _ in range(5):
        last = end
        for channel, start in enumerate(starts):
            np.multiply(terms[start:last], terms[channel], out=terms[end : end + last - start])
            starts[channel], end = end, end + last - start
    return terms.T


def apply_in_tiles(work: Callable, image: xr.DataArray, *width: int) -> np.ndarray:
    """The stronger baseline: float64 NumPy on tiles that stay in cache, on every core."""
    pixels = image.values.reshape(-1, 3)
    out = np.empty((len(pixels), *width), np.float32)

    def process_tiles(starts: np.ndarray) -> None:
        for start in starts:
            out[start : start + TILE] = work(pixels[start : start + TILE].astype(float))

    run_on_all_cores(process_tiles, np.array_split(range(0, len(pixels), TILE), CORE_COUNT))
    return out


def benchmark_regressions(
    title: str, camera: sr.Camera, scenes: xr.DataArray, image: xr.DataArray, gammas: tuple
) -> None:
    """The PR6 cube and fidelity map, and the RPR6 cube."""
    responses, pixels = camera.capture(scenes), image.size // 3
    x, y = responses.values.reshape(-1, 3), scenes.values.reshape(-1, 31).astype(float)
    polynomial = sr.Polynomial(6, gammas[0]).fit(responses, scenes)
    rooted = sr.RootPolynomial(6, gammas[1]).fit(responses, scenes)
    expansions = {
        polynomial: (
            PolynomialFeatures(6, include_bias=False).fit(x).transform,
            compute_polynomial_terms,
        ),
        rooted: (partial(compute_root_terms, rooted),) * 2,
    }
    ridges = {
        model: Ridge(model.gamma, fit_intercept=False, solver="svd").fit(expand(x), y)
        for model, (expand, _) in expansions.items()
    }

    def predict_cube(model: Any) -> np.ndarray:
        return ridges[model].predict(
            expansions[model][0](image.values.reshape(-1, 3).astype(float))
        )

    def predict_tiled_cube(model: Any) -> np.ndarray:
        operator = np.ascontiguousarray(ridges[model].coef_.T)
        return apply_in_tiles(lambda tile: expansions[model][1](tile) @ operator, image, 31)

    for model in ridges:
        calls = partial(model.predict, image), partial(predict_cube, model)
        work = pixels * model.operator_.size
        print_comparison(
            f"{model.label} cube, {title}", *calls, 1e-4, partial(predict_tiled_cube, model), work
        )

    to_srgb = sr.fit_colour_matrix(camera).T / camera.white[:, None]
    to_relative = to_srgb @ SRGB_TO_XYZ / SRGB_TO_XYZ.sum(axis=0)
    round_trip = ridges[polynomial].coef_.T @ camera.weights.values @ to_relative

    def convert_to_lab(raw: np.ndarray) -> np.ndarray:
        xyz = colour.sRGB_to_XYZ(raw.reshape(-1, 3) @ to_srgb, apply_cctf_decoding=False)
        return colour.XYZ_to_Lab(xyz)

    def compute_fidelity() -> np.ndarray:
        recaptured = predict_cube(polynomial) @ camera.weights.values
        return colour.delta_E(convert_to_lab(image.values), convert_to_lab(recaptured), "CIE 1976")

    def compute_tile_fidelity(tile: np.ndarray) -> np.ndarray:
        colours = tile @ to_relative, compute_polynomial_terms(tile) @ round_trip
        return equations.delta_e76(*map(equations.cielab, colours))

    actual = partial(sr.colour_fidelity, polynomial, image, camera)
    tiled, work = (
        partial(apply_in_tiles, compute_tile_fidelity, image),
        pixels * (80 + round_trip.size),
    )
    print_comparison(f"PR6 fidelity map, {title}", actual, compute_fidelity, 0.01, tiled, work)


def benchmark_raw_photographs() -> None:
    """Lin's camera, trained on CAVE at its validated γ, on INTEL-TAU's twelve photographs twice."""
    if not all(map(is_downloaded, ("sony_imx135", "cave", "intel_tau"))):
        print_row("Real raw photographs need `specrec data sony_imx135 cave intel_tau`", *[""] * 8)
        return
    scenes = sr.relight(sr.load_cave("train").thin(y=2, x=2), "D65")
    strips = [image.values.reshape(-1, 384, 3) for image in sr.load_intel_tau().values()]
    image = xr.DataArray(np.vstack(strips * 2).astype(np.float32), dims=("y", "x", "channel"))
    title = f"real raw, {image.size / 3e6:.1f} megapixels"
    benchmark_regressions(title, sr.load_camera("sony_imx135"), scenes, image, (1e-10, 1e-8))


def benchmark_synthetic_photograph() -> None:
    scenes, image = sr.training_scenes(16, shape=(125, 125)), create_photograph(2)
    benchmark_regressions("2 megapixels", CAMERA, scenes[:, ::2, ::2], image, (GAMMA, GAMMA))

    responses = CAMERA.capture(scenes)
    aplus = sr.APlus(anchors=1024, gamma=GAMMA).fit(responses, scenes)
    tree = cKDTree(aplus.anchors_)

    def apply_local_maps(pixels: np.ndarray, workers: int = 1) -> np.ndarray:
        nearest = tree.query(equations.unit_length(pixels), workers=workers)[1]
        return np.einsum("pc,pcw->pw", pixels, aplus.operator_[nearest])

    print_comparison(
        "A+ cube, 1,024 anchors, 2 megapixels",
        partial(aplus.predict, image),
        lambda: apply_local_maps(image.values.reshape(-1, 3).astype(float), -1),
        1e-4,
        partial(apply_in_tiles, apply_local_maps, image, 31),
        31 * image.size,
    )
    polynomial = sr.Polynomial(6, GAMMA).fit(responses, scenes)
    features = compute_polynomial_terms(responses.values.reshape(-1, 3))
    spectra = scenes.values.reshape(-1, 31).astype(float)
    print_comparison(
        "A new γ for PR6 on 250,000 pixels",
        lambda: polynomial.with_gamma(0.01).operator_,
        lambda: Ridge(0.01, fit_intercept=False).fit(features, spectra).coef_.T,
        1e-6,
    )


def benchmark_network() -> None:
    import onnx
    import torch
    from torch.nn.functional import conv2d, relu

    model, image = sr.pretrained_network(CAMERA), create_photograph(1)
    graph = onnx.load_from_string(model.onnx_.tobytes()).graph
    stored = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in graph.initializer
    }
    layers = [
        [stored[name] for name in node.input[1:]] for node in graph.node if node.op_type == "Conv"
    ]

    @torch.inference_mode()
    def predict_eagerly() -> np.ndarray:
        batch = torch.from_numpy(image.values).permute(2, 0, 1)[None].contiguous()
        cube = apply_layers(
            model, batch, lambda n, x: conv2d(x, *layers[n], padding=1), torch.add, relu
        )
        return cube[0].permute(1, 2, 0).numpy()

    work = image.size // 3 * np.prod(get_kernel_shapes(model, 3, 31), axis=1).sum()
    actual = partial(model.predict, image)
    print_comparison(
        "HSCNN-R (4 × 32), 1 megapixel", actual, predict_eagerly, 1e-4, multiply_adds=work
    )


def main() -> None:
    print(
        f"\n{CORE_COUNT} cores: {measure_multiply_add_rate() / 1e9:.0f} billion float32 "
        "multiply-adds, "
        f"or {measure_fill_rate() / 1e9:.0f} GB of new memory filled, a second."
    )
    baselines = "Usual code", "Ratio", "NumPy in tiles", "Ratio", "The machine's limit"
    print_heading("Work", "specrec", "Memory", *baselines, "Largest difference")
    benchmark_bootstrap()
    benchmark_synthetic_photograph()
    benchmark_raw_photographs()
    if find_spec("torch"):
        benchmark_network()
