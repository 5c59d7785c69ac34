"""The `Auto` method: no hyperparameters, exact colour, and prediction intervals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np
import xarray as xr

from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.blockwise import Kernel, apply_along_dimension, apply_in_blocks
from specrec_core._utils.validation import make_quantity_attrs
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.auto.error_estimation import (
    fit_training_error_model,
    fit_unseen_error_model,
)
from specrec_core.methods.auto.neighbour_errors import NeighbourErrorModel
from specrec_core.methods.auto.noise import PixelNoise
from specrec_core.methods.auto.novelty_detection import NoveltyDetector
from specrec_core.methods.auto.prediction_intervals import LinearErrorModel
from specrec_core.methods.auto.predictor import ErrorModel, Predictor
from specrec_core.methods.auto.prior import Prior, exclude_scored_spectra, load_prior
from specrec_core.methods.auto.training import TrainingResult, train_model
from specrec_core.methods.base import Method
from specrec_core.methods.pairs import Pairs

type Materials = Literal["unseen", "training"]

# The noise that matching the response may add to a spectrum, as a fraction of its squared error.
_MAX_NOISE_IN_ESTIMATES, _MAX_NOISE_IN_DRAWS = 0.02, 0.1


@dataclass(eq=False)
class Auto(Method):
    """A small network, trained on the samples and on physically plausible variants of them.

    It estimates single pixels, reproduces their colour exactly if the camera is known, and gives a
    prediction interval for each estimate. After `fit`, `approach_` describes the choices made, and
    `noise_` holds the `PixelNoise` that it was fitted for, or None. See docs/auto.md.

    Parameters
    ----------
    camera : used if it explains the training pairs. Otherwise sensitivities are estimated
    seed : fixes the simulated samples and the training
    noise : of single pixels, from `PixelNoise.measure`. By default it is the camera's
    prior : measured reflectances to train on in addition to the training set. True is `aces190`
        and `cie99`, and False is none. Names of sets, or (patch, wavelength) spectra, select others

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("colorchecker24"), sr.Camera.gaussian(7, bits=12)
    >>> model = sr.Auto(camera).fit(camera.capture(chart), chart)
    >>> soils = sr.load_reflectances("soils")
    >>> bool(sr.rmse(model.predict(camera.capture(soils)), soils).mean() < 0.01)
    True
    """

    camera: Camera | None = None
    seed: int = 0
    noise: PixelNoise | None = None
    prior: Prior = True

    def unaware_of(self, scored: xr.DataArray) -> Self:
        """Return an unfitted copy whose prior excludes the spectra that it will be scored on.

        Parameters
        ----------
        scored : spectra on any grid. They are removed from the prior, and so are the sets that
            their `dataset` coordinate names

        Returns
        -------
        method : with the same settings, except for the prior

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.Auto().unaware_of(sr.load_reflectances("aces190")).prior.sizes["patch"]
        99
        """
        return replace(self, prior=exclude_scored_spectra(self.prior, scored))

    def interval(
        self, responses: xr.DataArray, level: float = 0.9, materials: Materials = "unseen"
    ) -> xr.Dataset:
        """Return prediction intervals for the spectra of `responses`.

        Parameters
        ----------
        responses : with `channel` and any other axes. Lazy input stays lazy
        level : the fraction of the true values that the intervals should cover
        materials : "unseen" for any subject, or "training" for materials like the training set

        Returns
        -------
        bounds : `lower` and `upper`, each with the shape of `predict(responses)`

        Examples
        --------
        >>> import specrec_core as sr
        >>> camera, chart = sr.load_camera(), sr.load_reflectances("colorchecker24")
        >>> model = sr.Auto(camera).fit(camera.capture(chart), chart)
        >>> flowers = sr.load_reflectances("flowers")
        >>> bounds = model.interval(camera.capture(flowers), level=0.9)
        >>> bool(((bounds.lower <= flowers) & (flowers <= bounds.upper)).mean() > 0.8)
        True
        """
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.9; got {level}.")
        responses, band_count = self._validate_responses(responses), len(self.wavelengths_)
        predictor = self._make_predictor(self.exact_rank_)
        stacked = apply_along_dimension(
            "channel",
            partial(predictor.predict_bounds, self._get_error_model(materials), level),
            responses,
            output_coord=("wavelength", np.tile(self.wavelengths_, 2)),
            name="responses",
        )
        stacked.attrs |= make_quantity_attrs(self.quantity_)
        halves = {"lower": slice(band_count), "upper": slice(band_count, None)}
        bounds = {name: stacked.isel(wavelength=half) for name, half in halves.items()}
        return xr.Dataset(bounds, attrs={"level": level})

    def sample(
        self,
        responses: xr.DataArray,
        draws: int = 20,
        seed: int = 0,
        materials: Materials = "unseen",
    ) -> xr.DataArray:
        """Draw random spectra whose spread matches `interval`. With a camera they are metamers.

        Parameters
        ----------
        responses, materials : as for `interval`
        draws : the number of spectra for each response
        seed : fixes the draws. All pixels of one draw use the same random numbers

        Returns
        -------
        spectra : with a new first dimension, `draw`

        Examples
        --------
        >>> import specrec_core as sr
        >>> camera, chart = sr.load_camera(), sr.load_reflectances("colorchecker24")
        >>> model = sr.Auto(camera).fit(camera.capture(chart), chart)
        >>> model.sample(camera.capture(chart), draws=5).shape
        (5, 24, 31)
        """
        responses = self._validate_responses(responses)
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise ValueError(f"draws must be an integer >= 1; got {draws!r}.")
        error_model = self._get_error_model(materials)
        predictor = self._make_predictor(self.exact_rank_in_draws_)
        rng = np.random.default_rng(seed)
        spectra = [
            apply_along_dimension(
                "channel",
                partial(predictor.draw_spectra, error_model, normals),
                responses,
                output_coord=("wavelength", self.wavelengths_),
                name="responses",
            )
            for normals in rng.standard_normal((draws, error_model.normal_count))
        ]
        stacked = xr.concat(spectra, "draw").assign_coords(draw=np.arange(draws))
        return stacked.rename(self.quantity_).assign_attrs(make_quantity_attrs(self.quantity_))

    def unfamiliar(self, responses: xr.DataArray) -> xr.DataArray:
        """Flag responses whose lightness or colour is far from that of every training sample.

        Parameters
        ----------
        responses : with `channel` and any other axes. Lazy input stays lazy

        Returns
        -------
        flags : without `channel`. A pixel that holds NaN is False

        Examples
        --------
        >>> import specrec_core as sr
        >>> camera, chart = sr.load_camera(), sr.load_reflectances("colorchecker24")
        >>> model = sr.Auto(camera).fit(camera.capture(chart[18:]), chart[18:])  # the six greys
        >>> int(model.unfamiliar(camera.capture(chart)).sum())
        18
        """
        responses = self._validate_responses(responses)
        kernel = NoveltyDetector(*self.novelty_detector_).flag_novel
        flags = apply_along_dimension("channel", kernel, responses, name="responses", dtype=bool)
        return flags.rename("unfamiliar")

    def _with_pixel_noise(self, noise: PixelNoise | None) -> Self:
        """Return an unfitted copy that uses `noise`, unless this method already has a noise."""
        return replace(self, noise=self.noise or noise)

    @limit_blas_threads()
    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        if not isinstance(self.noise, PixelNoise | None):
            raise TypeError(
                f"noise must be a PixelNoise; got {self.noise!r}. Use PixelNoise.measure(pixels), "
                "or give a camera that specifies its noise."
            )
        result = train_model(training, self.camera, self.noise, load_prior(self.prior), self.seed)
        sensor, rng = result.sensor, np.random.default_rng([self.seed, 1])
        self.network_, self.regression_ = result.network, result.regression
        self.regression_weight_ = result.regression_weight
        self.noise_ = sensor.noise if sensor.noise.shot.any() or sensor.noise.read.any() else None
        self.spike_threshold_ = 3 * float(training.spectra.max())
        self._select_exact_directions(result)
        self.training_error_model_ = fit_training_error_model(result)
        band_count = len(training.wavelengths)
        predict = partial(apply_in_blocks, self._kernel(np.eye(band_count)), width=band_count)
        self.unseen_error_model_: LinearErrorModel | None = fit_unseen_error_model(
            result, predict, rng
        )
        self.novelty_detector_ = NoveltyDetector.fit(
            training.subsample(50_000, self.seed).responses,
            partial(sensor.add_missing_noise, rng=rng),
        )
        colour = ""
        if sensor.uses_camera:
            is_exact = self.exact_rank_ == len(self.directions_)
            colour = "; colour is exact" if is_exact else "; colour is exact to within the noise"
        self.approach_: str = f"Auto {result.summary}, with {sensor.description}{colour}."

    def _select_exact_directions(self, result: TrainingResult) -> None:
        """Count the camera's singular directions whose signal is far enough above the noise.

        Estimates match the response along the first `exact_rank_` of `directions_`.
        """
        sensor = result.sensor
        left, singular_values, right = np.linalg.svd(sensor.weights, full_matrices=False)
        is_observed = (singular_values > 1e-7 * singular_values[0]) & sensor.uses_camera
        self.directions_: Array = left.T[is_observed]
        self.response_to_targets_: Array = right[is_observed].T / singular_values[is_observed]
        noise = np.cumsum(sensor.variance @ self.response_to_targets_**2)
        self.exact_rank_ = int((noise <= _MAX_NOISE_IN_ESTIMATES * result.squared_error).sum())
        self.exact_rank_in_draws_ = int((noise <= _MAX_NOISE_IN_DRAWS * result.squared_error).sum())

    def _get_error_model(self, materials: Materials) -> ErrorModel:
        if materials not in ("unseen", "training"):
            raise ValueError(f"materials must be 'unseen' or 'training'; got {materials!r}.")
        # A model that was loaded from a file holds its named tuples as lists.
        if materials == "unseen" and self.unseen_error_model_ is not None:
            return LinearErrorModel(*self.unseen_error_model_)
        return NeighbourErrorModel(*self.training_error_model_)

    def _kernel(self, weights: Array) -> Kernel:
        predictor = self._make_predictor(self.exact_rank_)
        if np.array_equal(weights, np.eye(len(weights))):
            return predictor.predict_spectra
        return partial(predictor.integrate_spectra, weights)

    def _make_predictor(self, exact_rank: int) -> Predictor:
        return Predictor(
            self.network_,
            self.regression_,
            self.regression_weight_,
            self.directions_[:exact_rank],
            self.response_to_targets_[:, :exact_rank],
            self.spike_threshold_,
        )
