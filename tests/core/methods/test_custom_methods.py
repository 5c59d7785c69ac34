"""Custom methods work wherever built-in ones do, and built-in methods work in scikit-learn."""

import pickle
import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import specrec_core as sr
from specrec_core.methods.protocols import SupportsInterval, SupportsPixelNoise, SupportsUnfamiliar
from specrec_core.methods.registry import import_method

CAMERA = sr.load_camera(illuminant="D65")
CHART, SCENE = sr.load_reflectances("cie99"), sr.load_scene(shape=(10, 12))
RESPONSES, IMAGE = CAMERA.capture(CHART), CAMERA.capture(SCENE)
X, Y = RESPONSES.values, CHART.values


class MutatingEstimator:
    """Least squares that overwrites its arguments, and returns nothing from `fit`."""

    def fit(self, x, y):
        self.operator = np.linalg.lstsq(x, y)[0]
        x[:], y[:] = 0, 0

    def predict(self, x):
        estimate, x[:] = x @ self.operator, 0
        return estimate


class ScaledLinear(sr.Method):
    def __init__(self, scale=1.0):
        self.scale = scale

    def _fit(self, training, validation):
        self.operator_ = self.scale * np.linalg.lstsq(training.responses, training.spectra)[0]

    def _predict(self, responses):
        return responses @ self.operator_


@dataclass(eq=False)
class NearestPatch(sr.Method):
    def _fit(self, training, validation):
        self.responses_, self.spectra_ = training.responses, training.spectra

    def _kernel(self, weights):
        return partial(look_up_nearest, self.responses_, self.spectra_ @ weights)


def look_up_nearest(training_responses, outputs, responses, out):
    out[:] = outputs[np.linalg.norm(responses[:, None] - training_responses, axis=2).argmin(axis=1)]


@pytest.mark.parametrize("custom", [sr.Regressor(MutatingEstimator()), ScaledLinear()])
@pytest.mark.parametrize(
    "wrap",
    [
        sr.make_method,
        lambda method, *_: sr.Bootstrap(method, 5, 2),
        lambda method, *_: sr.ColourExact(method, CAMERA),
    ],
)
def test_custom_method_matches_built_in_equivalent(custom, wrap):
    built_in, wrapped = (
        wrap(method, 3).fit(RESPONSES, CHART) for method in (sr.Pseudoinverse(), custom)
    )
    image = IMAGE.where(IMAGE.x != 3)
    lazy = pickle.loads(pickle.dumps(wrapped.predict(image.chunk(y=4))))
    assert lazy.chunks and not custom.is_fitted
    xr.testing.assert_allclose(lazy.compute(), built_in.predict(image), atol=1e-9)
    assert sr.colour_fidelity(wrapped, IMAGE, CAMERA).max() < 1e-6


def test_lazy_result_is_unchanged_by_later_fit():
    model = sr.Regressor(KNeighborsRegressor(1)).fit(RESPONSES, CHART)
    lazy = model.predict(RESPONSES.chunk(patch=50))
    model.fit(RESPONSES, 0 * CHART)
    np.testing.assert_array_equal(lazy, CHART)


@pytest.mark.parametrize(
    ("factory", "label"),
    [
        (KNeighborsRegressor, "custom"),
        (KNeighborsRegressor(3), "custom"),
        (lambda: make_pipeline(Ridge()), "custom"),
        (NearestPatch, "NearestPatch"),
        (lambda channels: sr.Polynomial(channels), "PR3"),
        (lambda k, camera: sr.ColourExact(sr.Polynomial(k), camera), "PR3, exact colour"),
        (
            lambda *, camera: sr.ColourExact(MutatingEstimator(), camera),
            "MutatingEstimator, exact colour",
        ),
    ],
)
def test_register_method_accepts_each_factory_form(factory, label):
    sr.register_method("custom", factory)
    model = sr.make_method("custom", 3, CAMERA).fit(RESPONSES, CHART)
    assert (model.label, model.predict(IMAGE).shape) == (label, SCENE.shape)
    assert not sr.make_method("custom", 3, CAMERA).is_fitted


def test_invalid_factory_or_estimator_raises():
    with pytest.raises(ValueError, match="built-in"):
        sr.register_method("auto", Ridge)
    with pytest.raises(TypeError, match="requires alpha"):
        sr.register_method("custom", lambda alpha: Ridge(alpha))
    with pytest.raises(TypeError, match=r"Ridge\(\) in place of Ridge"):
        sr.Regressor(Ridge)
    with pytest.raises(TypeError, match=r"must have fit\(X, Y\) and predict"):
        sr.Regressor(FunctionTransformer())
    model = sr.Regressor(MutatingEstimator()).fit(RESPONSES, CHART)
    model.estimator_.operator = np.eye(3)
    with pytest.raises(ValueError, match=r"must have shape \(99, 31\)"):
        model.predict(RESPONSES)


def test_only_import_method_executes_module(tmp_path, monkeypatch):
    (tmp_path / "thesis.py").write_text("from sklearn.linear_model import Ridge as make")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(ValueError, match="Unknown method"):
        sr.make_method("thesis:make", 3)
    assert "thesis" not in sys.modules
    assert isinstance(sr.make_method(import_method("thesis:make"), 3).estimator, Ridge)
    assert import_method("pca") == "pca"
    with pytest.raises(ValueError, match="has no attribute 'maek'"):
        import_method("thesis:maek")


def test_model_requiring_pickle_is_rejected(tmp_path):
    for model in (sr.Regressor(Ridge()), sr.Bootstrap(sr.ColourExact(Ridge(), CAMERA))):
        with pytest.raises(ValueError, match=r"is a Ridge, which only pickle"):
            model.require_saveable()
    with pytest.raises(ValueError, match="pickle"):
        sr.Regressor(Ridge()).fit(RESPONSES, CHART).save(tmp_path / "model.nc")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("model", [ScaledLinear(0.5), NearestPatch()])
def test_subclass_saves_all_attributes_or_raises(model, tmp_path):
    model.fit(RESPONSES, CHART).save(tmp_path / "model.nc")
    loaded = sr.load_model(tmp_path / "model.nc")
    assert loaded.get_params() == model.get_params()
    xr.testing.assert_identical(loaded.predict(IMAGE), model.predict(IMAGE))
    loaded.mean = Y.mean(axis=0)
    with pytest.raises(ValueError, match="call it mean_"):
        loaded.save(tmp_path / "other.nc")


@pytest.mark.parametrize("data", [(X, Y), (RESPONSES, CHART)], ids=["plain", "labelled"])
def test_grid_search_matches_scikit_learn_ridge(data):
    gammas = [1e-4, 1e-2, 1]
    expected = GridSearchCV(Ridge(fit_intercept=False), {"alpha": gammas}).fit(X, Y)
    for model, name in (
        (sr.Pseudoinverse(), "gamma"),
        (sr.Regressor(Ridge(fit_intercept=False)), "estimator__alpha"),
    ):
        actual = GridSearchCV(model, {name: gammas}, error_score="raise").fit(*data)
        scores = (search.cv_results_["mean_test_score"] for search in (actual, expected))
        np.testing.assert_allclose(*scores)
        np.testing.assert_allclose(actual.predict(data[0]), expected.predict(X), atol=1e-10)
        assert type(actual.predict(data[0])) is type(data[0])


@pytest.mark.parametrize("spectra", [Y, CHART], ids=["plain", "labelled"])
def test_wrappers_work_in_pipeline(spectra):
    model = sr.Bootstrap(sr.ColourExact(sr.Polynomial(gamma=1e-6), CAMERA), iterations=2, rounds=1)
    pipeline = make_pipeline(FunctionTransformer(), model)
    pipeline.set_params(bootstrap__method__method__degree=2)
    first_fold = cross_val_predict(pipeline, X, spectra, cv=2)[:50]
    np.testing.assert_allclose(
        first_fold, model.fit(RESPONSES[50:], CHART[50:]).predict(RESPONSES[:50])
    )
    assert pipeline.fit(X, spectra).score(X, spectra) == pytest.approx(
        r2_score(Y, model.predict(X))
    )


def test_mixing_plain_and_labelled_arrays_raises():
    with pytest.raises(TypeError, match="as_responses"):
        sr.PCA().fit(RESPONSES, CHART).predict(X)
    with pytest.raises(TypeError, match="as_spectra"):
        sr.PCA().fit(RESPONSES, Y)
    with pytest.raises(TypeError, match="fitted on plain arrays"):
        sr.PCA().fit(X, Y).predict(RESPONSES)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (sr.ColourExact(CAMERA, Ridge()), "must be a Camera"),
        (sr.Wiener("nikon_d5100"), "load_camera"),
        (sr.Auto("nikon_d5100"), "load_camera"),
        (sr.Bounded("polynomial"), "make_method"),
    ],
)
def test_name_or_swapped_argument_raises(method, message):
    with pytest.raises(TypeError, match=message):
        method.fit(CAMERA.capture(CHART), CHART)


def test_invalid_bootstrap_and_wrapper_arguments_raise():
    pair = CAMERA.capture(CHART), CHART
    for keyword in ("selection", "held_out", "validation"):
        with pytest.raises(TypeError, match="must be a pair"):
            sr.Bootstrap().fit(*pair, **{keyword: CHART})
    with pytest.raises(TypeError, match="must be a pair"):
        sr.Polynomial().fit(*pair, validation=CHART)
    with pytest.raises(ValueError, match="iterations must be an integer >= 1; got 1000"):
        sr.Bootstrap(iterations=1e3).fit(*pair)
    with pytest.raises(TypeError, match="Wrap it in Regressor"):
        sr.ColourExact.around(Ridge().fit(*pair), CAMERA)


@pytest.mark.parametrize("method_class", [sr.PCA, sr.Polynomial, sr.RootPolynomial, sr.APlus])
def test_integer_parameter_accepts_integral_float(method_class):
    pair = CAMERA.capture(CHART), CHART
    assert method_class(np.float64(2)).fit(*pair).score(*pair) == method_class(2).fit(*pair).score(
        *pair
    )


def test_protocols_match_by_member():
    class WithInterval(ScaledLinear):
        def interval(self, responses, level=0.9):
            estimate = self.predict(responses)
            return xr.Dataset({"lower": estimate - 0.1, "upper": estimate + 0.1})

    protocols = SupportsInterval, SupportsUnfamiliar, SupportsPixelNoise
    models = sr.Auto(), WithInterval(), sr.Wiener(CAMERA, noise=0.1)
    actual = [[isinstance(model, protocol) for protocol in protocols] for model in models]
    assert actual == [[True, True, True], [True, False, False], [False, False, False]]
