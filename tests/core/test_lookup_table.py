"""Lattice regression of 3D look-up tables."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse.linalg
import xarray as xr
from scipy.interpolate import RegularGridInterpolator
from threadpoolctl import threadpool_info, threadpool_limits

import specrec_core as sr


def make_image(values):
    return xr.DataArray(values, dims=("y", "x", "channel"))


@pytest.fixture(scope="module")
def pair():
    raw = np.random.default_rng(0).random((20, 30, 3)) ** 2
    return make_image(raw), make_image(np.tanh(2 * raw @ np.full((3, 3), 0.1) + raw))


def test_table_matches_dense_least_squares_solution(pair):
    raw, rendered = pair
    nodes, smoothness = 4, 0.5
    coordinates = np.sqrt(raw.values / raw.values.max()).reshape(-1, 3)
    basis = np.eye(nodes**3).reshape(nodes, nodes, nodes, -1)
    weights = RegularGridInterpolator([np.linspace(0, 1, nodes)] * 3, basis)(coordinates)
    penalty = np.vstack([np.diff(basis, 2, axis).reshape(-1, nodes**3) for axis in range(3)])
    targets = np.vstack([rendered.values.reshape(-1, 3), np.zeros((len(penalty), 3))])
    expected = np.linalg.lstsq(np.vstack([weights, smoothness**0.5 * penalty]), targets)[0]

    table = sr.LookUpTable(nodes, smoothness).fit(raw, rendered)
    np.testing.assert_allclose(table.table_.reshape(-1, 3), expected, atol=1e-3)
    actual = table.apply(raw).values.reshape(-1, 3)
    np.testing.assert_allclose(actual, (weights @ expected).clip(0, 1), atol=1e-4)


def test_result_is_independent_of_axis_order_size_and_chunks(pair):
    raw, rendered = pair
    expected = sr.LookUpTable(6).fit(raw, rendered).apply(raw)
    larger = make_image(rendered.values.repeat(2, 0).repeat(2, 1)).rename(channel="rgb")
    table = sr.LookUpTable(6).fit(raw.transpose("channel", "x", "y"), larger)
    lazy = table.apply(raw.chunk(y=7))
    assert lazy.chunks and lazy.dims == ("y", "x", "rgb")
    xr.testing.assert_allclose(lazy.compute(), expected)


def test_fit_ignores_nan_pixels(pair):
    raw, rendered = pair
    masked = sr.LookUpTable(4).fit(raw, rendered.where((raw.y > 0) | (raw.x > 0)))
    np.testing.assert_allclose(
        masked.apply(raw), sr.LookUpTable(4).fit(*pair).apply(raw), atol=2e-3
    )


def test_apply_clamps_out_of_range_values(pair):
    table = sr.LookUpTable(6).fit(*pair)
    corners = np.array([list(product([0.0, 1.0], repeat=3))])
    xr.testing.assert_allclose(
        table.apply(make_image(corners * 50 - 1)), table.apply(make_image(corners))
    )


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rendered: rendered * 255, "Divide bytes by 255"),
        (lambda rendered: rendered.rename(y="x", x="y"), "same framing"),
        (lambda rendered: rendered[..., :2], "3 channels"),
        (lambda rendered: rendered * np.nan, "NaN"),
    ],
)
def test_fit_rejects_invalid_rendering(pair, corrupt, message):
    with pytest.raises(ValueError, match=message):
        sr.LookUpTable().fit(pair[0], corrupt(pair[1]))


def test_held_out_pixels_match_rawpy_rendering(real_data):
    import rawpy

    with rawpy.imread(str(real_data / "formats/colorchart.dng")) as file:
        rendered = file.postprocess(half_size=True, use_camera_wb=True) / 255
        linear = {"gamma": (1, 1), "no_auto_bright": True, "output_bps": 16, "user_wb": [1] * 4}
        raw = file.postprocess(half_size=True, output_color=rawpy.ColorSpace.raw, **linear) / 65535
    table = sr.LookUpTable().fit(make_image(raw[::2, ::2]), make_image(rendered[::2, ::2]))
    errors = 255 * abs(table.apply(make_image(raw[1::2, 1::2])).values - rendered[1::2, 1::2])
    assert errors.mean() < 1
    assert np.percentile(errors, 99) < 6


def test_solver_limits_blas_to_one_thread(monkeypatch):
    """Multithreaded BLAS stalls on a busy machine."""
    threads, solve = set(), scipy.sparse.linalg.cg

    def record_threads(*arguments, **options):
        threads.update(
            pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"
        )
        return solve(*arguments, **options)

    monkeypatch.setattr(scipy.sparse.linalg, "cg", record_threads)
    raw = sr.load_photograph("coffee", sr.load_camera())[::8, ::8]
    with threadpool_limits(2):
        sr.LookUpTable().fit(raw, raw.clip(0, 1) ** 0.45)
    assert threads == {1}
