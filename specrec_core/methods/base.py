"""The `Method` base class: parameters in the constructor, then `fit` and `predict`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any, Self, overload

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.blockwise import Kernel, apply_along_dimension, apply_in_blocks
from specrec_core._utils.errors import InputError
from specrec_core._utils.saveable import saveable
from specrec_core._utils.validation import (
    get_wavelengths,
    make_quantity_attrs,
    match_channels,
    require_dim,
    require_wavelengths,
)
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.estimator import Estimator
from specrec_core.methods.pairs import (
    LabelledPair,
    Pairs,
    get_sample_dims,
    is_plain_table,
    label_plain_table,
)

_PREDICT_BATCH_SIZE = 4_096  # small enough to compare each row with every training sample


@dataclass(eq=False)
class Method(Estimator, ABC):
    """Base class of all methods. A subclass implements `_fit` and `_predict` on 2-D arrays.

    Labels, lazy images, NaN and saving are handled here. What `_fit` learns goes into attributes
    that end in `_`, which `save` writes. Code that already has `fit(X, Y)` and `predict(X)` needs
    no subclass: see `Regressor`.

    A subclass's parameters are its dataclass fields, or the arguments of its `__init__`.

    Examples
    --------
    >>> import numpy as np, specrec_core as sr
    >>> class Linear(sr.Method):
    ...     def _fit(self, training, validation):
    ...         self.operator_ = np.linalg.pinv(training.responses) @ training.spectra
    ...     def _predict(self, responses):
    ...         return responses @ self.operator_
    >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
    >>> Linear().fit(camera.capture(chart), chart).predict(camera.capture(chart)).dims
    ('patch', 'wavelength')
    """

    plain_ = False  # whether it was fitted on arrays without labels

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        saveable(cls)

    @property
    def label(self) -> str:
        """The short name for tables and legends."""
        return type(self).__name__

    @property
    def spatial(self) -> bool:
        """Whether the method uses neighbouring pixels, and so requires images."""
        return False

    @property
    def is_fitted(self) -> bool:
        """Whether `fit` has completed."""
        return hasattr(self, "wavelengths_")

    def fit(
        self,
        responses: xr.DataArray | Array,
        spectra: xr.DataArray | Array,
        *,
        validation: LabelledPair | None = None,
    ) -> Self:
        """Fit to paired responses and spectra. Samples that contain NaN are dropped.

        As in scikit-learn, both may be plain (sample, channel) and (sample, band) arrays. The bands
        are then the camera's, or else spread over 400–700 nm, and `predict` takes plain arrays.

        Parameters
        ----------
        responses : DataArray or array
            With a `channel` dimension: patches, or images, with any other axes.
        spectra : DataArray or array
            With a `wavelength` dimension. A patch's spectrum serves all of its pixels.
        validation : pair of DataArrays, optional
            (responses, spectra), for a method that selects a hyperparameter such as γ. Without it,
            part of the training data is validation_pairs out.

        Returns
        -------
        self
        """
        training = self._make_pairs(responses, spectra)
        validation_pairs = None
        if validation is not None:
            validation_pairs = self._make_evaluation_pairs(validation, "validation", training)
        self.fit_pairs(training, validation_pairs)
        self.plain_ = is_plain_table(responses)
        return self

    def fit_pairs(self, training: Pairs, validation: Pairs | None = None) -> Self:
        """Fit to data that is already validated and flattened, as inside another method.

        Parameters
        ----------
        training, validation : Pairs
            The arguments of `_fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> import specrec_core as sr
        >>> from specrec_core.methods.pairs import Pairs
        >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
        >>> sr.PCA().fit_pairs(Pairs.from_labelled(camera.capture(chart), chart)).operator_.shape
        (7, 31)
        """
        vars(self).pop("wavelengths_", None)  # a failed or cancelled fit leaves it unfitted
        self.plain_ = False
        self._fit(training, validation)
        self.channels_: NDArray = training.channels
        self.quantity_: str = training.quantity
        self.wavelengths_: Array = training.wavelengths
        return self

    @overload
    def predict(self, responses: xr.DataArray) -> xr.DataArray: ...
    @overload
    def predict(self, responses: Array) -> Array: ...
    def predict(self, responses: xr.DataArray | Array) -> xr.DataArray | Array:
        """Estimate spectra.

        Parameters
        ----------
        responses : DataArray or array
            With a `channel` dimension, and any others. Dask-backed ones stay lazy.

        Returns
        -------
        spectra : DataArray or array
            With `wavelength` in the place of `channel`. NaN responses give NaN.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
        >>> model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
        >>> model.predict(camera.capture(sr.load_scene(shape=(4, 6)))).shape
        (4, 6, 31)
        """
        self._require_fitted()
        identity, output_coord = np.eye(len(self.wavelengths_)), ("wavelength", self.wavelengths_)
        if self.plain_ and is_plain_table(responses):
            table = match_channels(label_plain_table(responses, "channel"), self.channels_, "model")
            return self._predict_weighted(table, identity, output_coord).values
        estimate = self._predict_weighted(
            self._validate_responses(responses), identity, output_coord
        )
        return estimate.rename(self.quantity_).assign_attrs(make_quantity_attrs(self.quantity_))

    def predict_pairs(self, pairs: Pairs) -> Array:
        """Predict for data that is already validated and flattened, as inside another method.

        Parameters
        ----------
        pairs : Pairs
            Only its responses are used.

        Returns
        -------
        estimates : array
            With the shape of `pairs.spectra`.

        Examples
        --------
        >>> import specrec_core as sr
        >>> from specrec_core.methods.pairs import Pairs
        >>> chart = sr.load_reflectances("cie99")
        >>> pairs = Pairs.from_labelled(sr.Camera.gaussian(7).capture(chart), chart)
        >>> sr.PCA().fit_pairs(pairs).predict_pairs(pairs).shape
        (99, 31)
        """
        identity, output_coord = np.eye(len(pairs.wavelengths)), ("wavelength", pairs.wavelengths)
        if self.spatial:
            images = xr.DataArray(pairs.unflatten(pairs.responses), dims=(*pairs.sizes, "channel"))
            return pairs.flatten(self._predict_weighted(images, identity, output_coord).values)
        return apply_in_blocks(self._kernel(identity), pairs.responses, width=len(identity))

    def integrate(self, responses: xr.DataArray, weights: xr.DataArray) -> xr.DataArray:
        """Return `predict(responses) @ weights`, without allocating the spectral cube.

        Parameters
        ----------
        responses : DataArray
            As for `predict`.
        weights : DataArray
            (wavelength, other), such as `camera.weights`.

        Returns
        -------
        sums : DataArray
            With the weights' other dimension in the place of `channel`.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
        >>> model = sr.Pseudoinverse().fit(camera.capture(chart), chart)
        >>> model.integrate(camera.capture(chart), sr.load_camera().weights).shape
        (99, 3)
        """
        responses = self._validate_responses(responses)
        require_wavelengths(get_wavelengths(weights), self.wavelengths_, "weights", "model")
        (output_dim,) = (str(dim) for dim in weights.dims if dim != "wavelength")
        matrix = weights.transpose("wavelength", output_dim).values
        return self._predict_weighted(responses, matrix, (output_dim, weights[output_dim].values))

    def score(self, responses: xr.DataArray | Array, spectra: xr.DataArray | Array) -> float:
        """Return R², averaged over the bands. scikit-learn's searches maximise it by default.

        Parameters
        ----------
        responses, spectra : DataArray or array
            As for `fit`.

        Returns
        -------
        score : float
            1 for perfect estimates, and 0 for the mean spectrum.

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart, camera = sr.load_reflectances("cie99"), sr.Camera.gaussian(7)
        >>> pair = camera.capture(chart), chart
        >>> round(sr.Pseudoinverse().fit(*pair).score(*pair), 1)
        1.0
        """
        self._require_fitted()
        if not (self.plain_ and is_plain_table(responses)):
            responses = self._validate_responses(responses)
        pairs = self._make_pairs(responses, spectra, "scored")
        require_wavelengths(pairs.wavelengths, self.wavelengths_, "scored spectra", "model")
        errors = ((self.predict_pairs(pairs) - pairs.spectra) ** 2).mean(axis=0)
        variances = pairs.spectra.var(axis=0)
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
        return float(1 - unexplained.mean())

    def unaware_of(self, scored: xr.DataArray) -> Self:
        """Return this method with the `scored` spectra excluded from its prior.

        Parameters
        ----------
        scored : DataArray
            The true spectra. Of the built-in methods, only `Auto` has a prior.

        Returns
        -------
        method : Method
            With its other parameters unchanged, to be fitted.
        """
        return self

    def require_camera(self, camera: Camera) -> None:
        """Raise ValueError if the model predicts radiance and `camera` has an illuminant.

        A network also raises for any camera other than the one that it was trained for.

        Parameters
        ----------
        camera : Camera
            The camera that will capture the estimates.
        """
        self._require_fitted()
        if self.quantity_ == "radiance" and camera.illuminant is not None:
            raise ValueError(
                f"camera must have no illuminant for a radiance model; got {camera!r}."
            )

    def require_saveable(self) -> None:
        """Raise ValueError if `save` cannot serialise this method. Call it before a long fit.

        The message names the attribute that would require pickle.
        """
        from specrec_core.serialization.encoding import encode_model

        encode_model(self)

    def save(self, path: str | PathLike, overwrite: bool = False) -> None:
        """Write the parameters and the fitted attributes to one netCDF file, for `load_model`.

        Parameters
        ----------
        path : path
            The file is written atomically.
        overwrite : bool
            Whether to replace an existing file.
        """
        from specrec_core.serialization.encoding import encode_model
        from specrec_core.serialization.model_file import write_model_file

        description, arrays = encode_model(self)
        self._require_fitted()
        write_model_file(path, description, arrays, overwrite)

    @abstractmethod
    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        """Learn from `training.responses` (sample, channel) and `.spectra` (sample, wavelength)."""

    def _predict(self, responses: Array) -> Array:
        """Map (sample, channel) to (sample, wavelength). It must be thread-safe."""
        raise NotImplementedError(
            f"{type(self).__name__} must implement _predict(self, responses)."
        )

    def _kernel(self, weights: Array) -> Kernel:
        """Return a picklable `kernel(responses, out)` that sets `out` to estimates @ `weights`.

        Override this in place of `_predict` if `weights` can be merged into the last step.
        """
        # The copy keeps a lazy result from changing with a later fit.
        return partial(_predict_and_apply_weights, copy(self)._predict, weights)

    def _predict_weighted(
        self, responses: xr.DataArray, weights: Array, output_coord: tuple[str, NDArray]
    ) -> xr.DataArray:
        """Return estimates @ `weights`, along `output_coord`. Spatial methods override this."""
        return apply_along_dimension(
            "channel",
            self._kernel(weights),
            responses,
            output_coord=output_coord,
            name="responses",
        )

    def _has_consistent_state(self) -> bool:
        """Return whether the fitted attributes agree, to validate a file without a checksum."""
        return True

    def _make_pairs(
        self, responses: Any, spectra: Any, role: str = "training", like: Pairs | None = None
    ) -> Pairs:
        if is_plain_table(responses):
            cameras = (value for value in self.get_params().values() if isinstance(value, Camera))
            grid = next((camera.wavelengths for camera in cameras), None)
            spectra = label_plain_table(spectra, "wavelength", grid)
            require_dim(spectra, "wavelength", f"{role} spectra")
            row_dim = next(iter(get_sample_dims(spectra)), "patch")
            responses = label_plain_table(responses, "channel", row_dim=row_dim)
        return Pairs.from_labelled(responses, spectra, role, like)

    def _make_evaluation_pairs(self, pair: LabelledPair, role: str, training: Pairs) -> Pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(
                f"The {role} set must be a pair, (responses, spectra), "
                f"such as (camera.capture(spectra), spectra); got {type(pair).__name__}."
            )
        return self._make_pairs(*pair, role, training)

    def _validate_responses(self, responses: Any) -> xr.DataArray:
        self._require_fitted()
        if self.plain_:
            raise TypeError(
                "responses must be a 2-D array, because this model was fitted on plain arrays; "
                f"got {type(responses).__name__}. For labelled results, fit it on DataArrays."
            )
        return match_channels(responses, self.channels_, "model")

    def _require_fitted(self) -> None:
        if not self.is_fitted:
            raise InputError(
                f"This {type(self).__name__} is not fitted.", "Call .fit(responses, spectra) first."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted


def apply_operator(operator: Array, responses: Array, out: Array) -> None:
    """Set `out` to responses @ operator: the kernel of a linear method."""
    np.matmul(responses.astype(out.dtype, copy=False), operator.astype(out.dtype), out=out)


def _predict_and_apply_weights(
    predict: Callable[[Array], Array], weights: Array, responses: Array, out: Array
) -> None:
    for start in range(0, len(out), _PREDICT_BATCH_SIZE):
        rows = slice(start, start + _PREDICT_BATCH_SIZE)
        estimates, expected_shape = (
            np.asarray(predict(responses[rows])),
            (len(out[rows]), len(weights)),
        )
        if estimates.shape != expected_shape:
            raise ValueError(
                f"The prediction must have shape {expected_shape} (sample, wavelength); "
                f"got {estimates.shape}."
            )
        out[rows] = estimates @ weights
