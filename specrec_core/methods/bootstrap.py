"""Ribés and Schmitt's bootstrap, around any method."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core import equations
from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.blockwise import Kernel
from specrec_core._utils.progress import report_progress
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.base import Method
from specrec_core.methods.bootstrap_search import search_resamples
from specrec_core.methods.least_squares import LeastSquares
from specrec_core.methods.pairs import LabelledPair, Pairs, is_plain_table
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.regressor import as_method
from specrec_core.methods.ridge import FeatureRegression, RidgeMethod
from specrec_core.methods.wrapper import Wrapper


@dataclass(eq=False)
class Bootstrap(Wrapper):
    """Fit `method` on many resamples, and keep the one that does best on a selection set.

    From Ribés and Schmitt, "Improving spectral reflectance reconstruction accuracy using
    bootstrap". Round 0 is the plain fit. An automatic γ is chosen once, there.

    Parameters
    ----------
    method : Method or estimator
        Any method, or anything with `fit(X, Y)` and `predict(X)`. By default `Pseudoinverse`.
    iterations : int
        The number of resamples per round, of which the best is kept.
    rounds : int
        The number of rounds. Each draws from the previous round's winner.
    seed : int
        Seeds the resampling.

    Attributes
    ----------
    history_
        `mse` (round, dataset), `counts` (round, patch) and `survivors` (round).

    Examples
    --------
    >>> import specrec_core as sr
    >>> camera = sr.Camera.gaussian(filters=7, bits=12)
    >>> chart, selection = sr.load_reflectances("aces190"), sr.load_reflectances("cie99")
    >>> model = sr.Bootstrap().fit(
    ...     camera.capture(chart), chart, selection=(camera.capture(selection), selection))
    >>> errors = model.history_.mse.sel(dataset="cie99")
    >>> bool(errors[-1] < errors[0])
    True
    """

    method: Method = field(default_factory=Pseudoinverse)
    iterations: int = 100
    rounds: int = 5
    seed: int = 0

    def fit(
        self,
        responses: xr.DataArray | Array,
        spectra: xr.DataArray | Array,
        *,
        selection: LabelledPair | None = None,
        held_out: LabelledPair | None = None,
        validation: LabelledPair | None = None,
    ) -> Self:
        """Run the rounds, and score each round's winner on every set.

        Parameters
        ----------
        responses, spectra : DataArray or array
            The training set, as for any `Method`.
        selection : pair of DataArrays, optional
            (responses, spectra) that select the winners. Defaults to `validation`, or else to a
            fifth of the training set.
        held_out : pair of DataArrays, optional
            (responses, spectra) that are only scored, and so alone measure generalisation.
        validation : pair of DataArrays, optional
            The name that other methods give to `selection`.

        Returns
        -------
        self

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(7)
        >>> sr.Bootstrap(rounds=2).fit(camera.capture(chart), chart).history_.counts.shape
        (3, 190)
        """
        training = self._make_pairs(responses, spectra)
        given_sets = {
            "selection": validation if selection is None else selection,
            "held out": held_out,
        }
        evaluation_sets = {
            role: self._make_evaluation_pairs(pair, role, training)
            for role, pair in given_sets.items()
            if pair is not None
        }
        self.fit_pairs(training, evaluation_sets.get("selection"))
        self.plain_ = is_plain_table(responses)

        sets, labels = split_roles_by_dataset({"training": training, **evaluation_sets})
        errors = np.transpose([compute_mean_squared_errors(self.winners_, pairs) for pairs in sets])
        coords = getattr(responses, "coords", {})
        if list(training.sizes) == ["patch"] and "patch" in coords:
            labels["patch"] = coords["patch"].values
        self.history_: xr.Dataset = self.history_.assign(
            mse=(("round", "dataset"), errors)
        ).assign_coords(labels)
        return self

    def at_round(self, number: int) -> Method:
        """Return the winner of a round.

        Parameters
        ----------
        number : int
            From 0, which is no bootstrap, to `rounds`.

        Returns
        -------
        model : Method
            Fitted on that round's best resample.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("aces190"), sr.Camera.gaussian(7)
        >>> sr.Bootstrap().fit(camera.capture(chart), chart).at_round(0).label
        'LR'
        """
        self._require_fitted()
        if number not in range(len(self.winners_)):
            raise ValueError(
                f"number must be a round from 0 to {len(self.winners_) - 1}; got {number}."
            )
        winner = copy(self.winners_[number])
        winner.plain_ = self.plain_
        return winner

    def require_camera(self, camera: Camera) -> None:
        self.at_round(0).require_camera(camera)

    @limit_blas_threads()
    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        for name, minimum in (("iterations", 1), ("rounds", 0)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or int(value) < minimum:
                raise ValueError(f"{name} must be an integer >= {minimum}; got {value!r}.")
        is_in_pool, selection = np.ones(len(training), bool), validation
        if selection is None:
            is_in_pool = ~training.make_validation_masks(self.seed)[0]
            selection = training.take(~is_in_pool)
        pool = training.take(is_in_pool)
        baseline = as_method(self.method).fit_pairs(pool)
        if isinstance(baseline, RidgeMethod):
            baseline.gamma = baseline.gamma_
        if isinstance(baseline, FeatureRegression):
            counts, winners = self._search_batched(baseline, pool, selection)
        else:
            counts, winners = self._search_sequentially(baseline, pool, selection)
        self.winners_: list[Method] = [baseline, *winners]

        table = np.zeros((len(training), self.rounds + 1), np.int32)
        table[is_in_pool] = np.transpose(counts)
        table = training.unflatten(table, fill_value=0).reshape(-1, self.rounds + 1).T
        self.history_ = xr.Dataset(
            {"counts": (("round", "patch"), table), "survivors": ("round", (table > 0).sum(1))},
            coords={"round": np.arange(len(table))},
        )

    def _search_sequentially(
        self, baseline: Method, pool: Pairs, selection: Pairs
    ) -> tuple[list[NDArray], list[Method]]:
        """Run the paper's loop. Return each round's sample counts, and the winners from round 1."""
        progress = iter(np.linspace(0, 1, self.iterations * self.rounds, endpoint=False).tolist())

        def fit_resample(rows: NDArray) -> Method:
            return copy(baseline).fit_pairs(pool.take(rows))

        def score_resample(rows: NDArray) -> float:
            report_progress("Resampling", next(progress))
            return float(compute_mean_squared_errors([fit_resample(rows)], selection)[0])

        best_rows = equations.best_resamples(
            score_resample, len(pool), self.iterations, self.rounds, self.seed
        )
        report_progress("Resampling", 1.0)
        counts = [np.bincount(rows, minlength=len(pool)) for rows in best_rows]
        return counts, [fit_resample(rows) for rows in best_rows[1:]]

    def _search_batched(
        self, baseline: FeatureRegression, pool: Pairs, selection: Pairs
    ) -> tuple[list[NDArray], list[Method]]:
        """Return the result of `_search_sequentially`, scoring each round's resamples together."""
        features, gamma = baseline._expand_features(pool.responses), baseline.gamma_
        settings = self.iterations, self.rounds, self.seed, gamma
        counts = search_resamples(
            features, pool.spectra, baseline._build_problem(selection), *settings
        )

        def fit_resample(sample_counts: NDArray) -> Method:
            winner = copy(baseline)
            winner.problem_ = LeastSquares.factorise(features, pool.spectra, sample_counts)
            winner.operator_ = winner.problem_.solve(gamma)
            return winner

        return counts, [fit_resample(sample_counts) for sample_counts in counts[1:]]

    def _kernel(self, weights: Array) -> Kernel:
        return self.winners_[-1]._kernel(weights)


def split_roles_by_dataset(roles: dict[str, Pairs]) -> tuple[list[Pairs], dict[str, Any]]:
    """Return each data set of each role, and their `dataset` and `role` coordinates."""
    sets = [
        (role, name, subset)
        for role, pairs in roles.items()
        for name, subset in pairs.split_by_dataset().items()
    ]
    names = [name for _, name, _ in sets]
    labels = [f"{name} ({role})" if names.count(name) > 1 else name for role, name, _ in sets]
    coords = {"dataset": labels, "role": ("dataset", [role for role, _, _ in sets])}
    return [pairs for _, _, pairs in sets], coords


def compute_mean_squared_errors(models: Sequence[Method], pairs: Pairs) -> Array:
    """Return the MSE on `pairs` of each of `models`, which are fits of one method.

    Regressions on the same features share one factorisation.
    """
    regressions = [model for model in models if isinstance(model, FeatureRegression)]
    has_same_features = len({getattr(model, "unit_", 1) for model in regressions}) == 1
    if not has_same_features:
        estimates = (model.predict_pairs(pairs) for model in models)
        return np.array([equations.mse(estimate, pairs.spectra).mean() for estimate in estimates])
    problem = regressions[0]._build_problem(pairs)
    errors = problem.compute_squared_errors(np.array([model.operator_ for model in regressions]))
    irreducible_error = max(0.0, float((pairs.spectra**2).sum() - (problem.projected**2).sum()))
    return (errors + irreducible_error) / pairs.spectra.size
