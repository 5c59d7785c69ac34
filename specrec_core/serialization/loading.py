"""Loading and validation of saved models."""

import json
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.validation import get_wavelengths
from specrec_core.methods.base import Method
from specrec_core.serialization.encoding import UnknownClassError, decode_model
from specrec_core.serialization.migrations import migrate_object
from specrec_core.serialization.model_file import make_invalid_file_error, read_model_file

_MODULES_WITH_SAVEABLE_CLASSES = (
    "calibration.records",
    "methods.aplus",
    "methods.auto.method",
    "methods.bootstrap",
    "methods.bounded",
    "methods.colour_exact",
    "methods.gaussian_process",
    "methods.matrix_r",
    "methods.networks.hscnn",
    "methods.pca",
    "methods.polynomial",
    "methods.pseudoinverse",
    "methods.regressor",
    "methods.root_polynomial",
    "methods.wiener",
)


def load_model(path: str | PathLike) -> Method:
    """Load the fitted method that `save` wrote, in this release of specrec or an earlier one.

    Nothing in the file is executed. A damaged file raises ValueError.

    Parameters
    ----------
    path : path
        The netCDF file. If it holds a custom class, import that class first.

    Returns
    -------
    model : Method
        Fitted.

    Examples
    --------
    >>> import specrec_core as sr
    >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
    >>> sr.Polynomial(2).fit(camera.capture(chart), chart).save("model.nc", overwrite=True)
    >>> sr.load_model("model.nc").label
    'PR2'
    """
    for module in _MODULES_WITH_SAVEABLE_CLASSES:
        import_module(f"specrec_core.{module}")
    path = Path(path)
    file = read_model_file(path)
    try:
        migrate = partial(migrate_object, file.format_version)
        model, instances = decode_model(json.loads(file.description), file.arrays, migrate)
        model._require_fitted()
        if file.format_version == 1:
            _validate_without_checksum(model, instances)
    except UnknownClassError as error:
        name, module = error.args
        origin = f", from the module {module}" if module not in (None, "__main__") else ""
        raise ValueError(
            f"{path.name} holds a method of the class {name}{origin}, which is not defined in this "
            "program. Import or define that class, then load the file again."
        ) from None
    except Exception as error:  # invalid values can raise errors of any class
        if file.format_version == 1:
            raise make_invalid_file_error(path) from error
        raise ValueError(
            f"{path.name} has a valid checksum, but its method cannot be constructed ({error}). "
            "Check whether that class has changed since the model was saved."
        ) from error
    return model


def _validate_without_checksum(model: Method, instances: list[Any]) -> None:
    """Check that the nested `instances` agree with `model`, and that predictions are finite."""
    for method in instances:
        if isinstance(method, Method) and method.is_fitted:
            get_wavelengths(xr.DataArray(method.wavelengths_, {"wavelength": method.wavelengths_}))
            if not (
                method.quantity_ == model.quantity_
                and np.array_equal(method.wavelengths_, model.wavelengths_)
                and np.array_equal(method.channels_, model.channels_)
                and method._has_consistent_state()
            ):
                raise ValueError(f"The learned values of {method.label} are inconsistent.")
    grey = xr.DataArray(np.full((37, 37, len(model.channels_)), 0.2), dims=("y", "x", "channel"))
    if not np.isfinite(model.predict(grey)).all():
        raise ValueError(f"{model.label} predicts non-finite values for a grey image.")
