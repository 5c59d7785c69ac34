"""The table of methods by name, shared by the dashboard, the command line and the tests.

The dashboard imports it at start-up, so the toolkits (Auto, HSCNN-R) are imported on first use.
"""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from specrec_core.camera import Camera
from specrec_core.methods.aplus import APlus
from specrec_core.methods.base import Method
from specrec_core.methods.bootstrap import Bootstrap
from specrec_core.methods.colour_exact import ColourExact
from specrec_core.methods.gaussian_process import GaussianProcess
from specrec_core.methods.matrix_r import MatrixR
from specrec_core.methods.pca import PCA
from specrec_core.methods.polynomial import Polynomial
from specrec_core.methods.polynomial_terms import count_terms
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.regressor import as_method, is_estimator
from specrec_core.methods.root_polynomial import RootPolynomial
from specrec_core.methods.wiener import Wiener

# A method's training input: each patch's mean, each patch's noisy pixels, or complete images.
Takes = Literal["means", "pixels", "images"]

_PR6_TERM_COUNT = count_terms(3, 6)


@dataclass(frozen=True)
class Entry:
    title: str
    factory: Callable[..., Any]  # a class or function, called as `register_method` describes
    takes: Takes = "means"
    quick: bool = False  # fits a chart in milliseconds, so the dashboard draws it first
    needs_camera: bool = False


def _select_degree(channels: int) -> int:
    """Return the highest degree, from 2 to 6, that has no more terms than PR6 has for RGB."""
    degrees = (degree for degree in range(2, 7) if count_terms(channels, degree) <= _PR6_TERM_COUNT)
    return max(degrees, default=2)


def _make_polynomial(channels: int) -> Method:
    return Polynomial(_select_degree(channels))


def _make_root_polynomial(channels: int) -> Method:
    return RootPolynomial(_select_degree(channels))


def _make_colour_exact(channels: int, camera: Camera) -> Method:
    return ColourExact(_make_root_polynomial(channels), camera)


def _make_hscnn(camera: Camera | None) -> Method:
    from specrec_core.methods.networks.hscnn import HSCNNR

    return HSCNNR(camera=camera)


def _make_auto(camera: Camera | None) -> Method:
    from specrec_core.methods.auto.method import Auto

    return Auto(camera)


METHODS = {
    "pseudoinverse": Entry("Pseudo-inverse", Pseudoinverse, quick=True),
    "pca": Entry("PCA", PCA, quick=True),
    "non-averaged": Entry("Non-averaged", Pseudoinverse, takes="pixels", quick=True),
    "bootstrap": Entry("Bootstrap", Bootstrap, quick=True),
    "polynomial": Entry("Polynomial", _make_polynomial),
    "root-polynomial": Entry("Root-polynomial", _make_root_polynomial),
    "aplus": Entry("A+", APlus),
    "hscnn": Entry("HSCNN-R", _make_hscnn, takes="images"),
    "colour-exact": Entry("Exact colour", _make_colour_exact, needs_camera=True),
    "wiener": Entry("Wiener", Wiener, quick=True, needs_camera=True),
    "matrix-r": Entry("Matrix R", MatrixR),
    "gaussian-process": Entry("Gaussian process", GaussianProcess),
    "auto": Entry("Auto", _make_auto),
}
BUILT_IN_METHODS = tuple(METHODS)


def make_method(name: str | Any, channels: int, camera: Camera | None = None) -> Method:
    """Return an unfitted method, with default parameters for the number of channels.

    Parameters
    ----------
    name : str, Method or estimator
        A key of `METHODS`, built in or from `register_method`. Given a method in its place, or
        anything with `fit(X, Y)` and `predict(X)`, the result is a copy of that.
    channels : int
        The number of channels in the responses.
    camera : Camera, optional
        For the methods that can use its sensitivities.

    Returns
    -------
    method : Method
        A new instance at each call.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.make_method("polynomial", channels=7).label
    'PR2'
    """
    if isinstance(camera, str):
        raise TypeError(f"camera must be a Camera, such as load_camera({camera!r}); got a str.")
    if not isinstance(name, str):
        return as_method(name)
    if name not in METHODS:
        raise ValueError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    entry = METHODS[name]
    if entry.needs_camera and camera is None:
        raise ValueError(
            f"{entry.title} needs the camera's sensitivities, but no camera was given."
        )
    values = {"channels": channels, "camera": camera}
    bindings = _bind_factory_parameters(entry.factory)
    arguments = {parameter: values[key] for parameter, key in bindings.items()}
    return as_method(entry.factory(**arguments), entry.title)


def register_method(
    name: str, factory: Any, title: str | None = None, takes: Takes = "means", quick: bool = False
) -> None:
    """Register a custom method, for `make_method`, the experiments and the pages.

    Parameters
    ----------
    name : str
        Registering it again replaces the earlier method. A built-in name raises ValueError.
    factory : object
        A class or function that makes a `Method`, or anything with `fit(X, Y)` and `predict(X)`. It
        is given `channels` and `camera` if it has parameters of those names. A function of two
        other parameters gets them in that order. An instance is accepted, and copied.
    title : str, optional
        For tables and legends. By default, the name.
    takes : str
        The training input: each patch's "means", each patch's "pixels", or whole "images".
    quick : bool
        Whether it fits a chart in milliseconds, so that the pages may draw it first.

    Examples
    --------
    >>> import specrec_core as sr
    >>> sr.register_method("cubic", lambda: sr.Polynomial(degree=3))
    >>> sr.make_method("cubic", channels=3).label
    'PR3'
    >>> del sr.METHODS["cubic"]
    """
    if not isinstance(name, str) or not name.strip():
        raise TypeError(f"name must be a non-empty string; got {name!r}.")
    if name in BUILT_IN_METHODS:
        raise ValueError(f"name must not be that of a built-in method; got {name!r}.")
    if takes not in get_args(Takes):
        raise ValueError(f"takes must be one of {get_args(Takes)}; got {takes!r}.")
    title = title or name
    if any(entry.title == title for other, entry in METHODS.items() if other != name):
        raise ValueError(f"title must differ from that of every other method; got {title!r}.")
    if is_estimator(factory):
        factory = partial(deepcopy, factory)
    _bind_factory_parameters(factory)  # raises now, not at first use, if the signature is invalid
    METHODS[name] = Entry(title, factory, takes, quick)


def import_method(name: str) -> str:
    """Register a `name` of the form `module:factory`, and return `name` in any case.

    This executes the module, so `name` must come from the command line, never from a web client.
    """
    if ":" not in name or name in METHODS:
        return name
    if str(Path.cwd()) not in sys.path:  # a console script does not add it
        sys.path.append(str(Path.cwd()))
    try:
        register_method(name, pkgutil.resolve_name(name.replace(".py:", ":")))
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise ValueError(
            f"Cannot use the method {name}: {str(error).rstrip('.')}. For `def make()` in mine.py, "
            "in the working directory, write mine:make."
        ) from error
    return name


def _bind_factory_parameters(factory: Any) -> dict[str, str]:
    """Map each parameter of `factory` that receives a value to "channels" or "camera"."""
    if not callable(factory):
        raise TypeError(f"factory must be a class, a function or an estimator; got {factory!r}.")
    parameters = inspect.signature(factory).parameters
    required = [
        name
        for name, parameter in parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    bindings = {name: name for name in ("channels", "camera") if name in parameters}
    if set(required) <= set(bindings):
        return bindings
    if len(required) == 2 and not isinstance(factory, type):
        return dict(zip(required, ("channels", "camera"), strict=True))
    raise TypeError(
        f"factory may require only channels and camera; this one requires {', '.join(required)}. "
        "Register a function that supplies those arguments."
    )
