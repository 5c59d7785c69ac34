"""Conversion between a model and JSON plus named arrays, without executing or unpickling data."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.saveable import SAVEABLE_CLASSES, get_class_key, saveable
from specrec_core.camera import Camera
from specrec_core.methods.estimator import get_constructor_arguments
from specrec_core.methods.least_squares import LeastSquares

type Arrays = dict[str, NDArray]
# Called with a class, its settings and its learned values. It may modify both dicts in place.
type Migration = Callable[[type, dict[str, Any], dict[str, Any]], None]

saveable(Camera)
saveable(LeastSquares)


class UnknownClassError(LookupError):
    """A file names an unregistered class. `args` is (class name, module or None)."""


def encode_model(model: object) -> tuple[Any, Arrays]:
    """Return a JSON-compatible description of `model`, and the arrays that it refers to by name."""
    arrays: Arrays = {}
    return _encode_value(model, "model", arrays), arrays


def decode_model(description: Any, arrays: Arrays, migrate: Migration) -> tuple[Any, list[Any]]:
    """Invert `encode_model`. Return the model, and every registered instance that was built."""
    instances: list[Any] = []

    def decode_items(items: dict[str, Any]) -> dict[str, Any]:
        return {key: decode_value(item) for key, item in items.items()}

    def decode_value(value: Any) -> Any:
        match value:
            case list():
                return [decode_value(item) for item in value]
            case {"array": name}:
                return arrays[name]
            case {"labels": labels}:
                return np.array(labels)
            case {"mapping": items}:
                return decode_items(items)
            case {"DataArray": content}:
                return xr.DataArray.from_dict(decode_value(content))
            case {"Dataset": content}:
                return xr.Dataset.from_dict(decode_value(content))
            case {"class": name, "settings": settings, "learned": learned}:
                cls = _find_class(name, value.get("module"))
                settings, learned = decode_items(settings), decode_items(learned)
                migrate(cls, settings, learned)
                instances.append(instance := cls(**settings))
                vars(instance).update(_select_learned_items(learned))
                return instance
            case dict():
                raise ValueError(f"Unknown kind of encoded value, with keys {list(value)}.")
        return value

    return decode_value(description), instances


def _encode_value(value: Any, path: str, arrays: Arrays) -> Any:
    """Encode the `value` at the dotted attribute `path`, and add its numeric arrays to `arrays`."""

    def encode_items(items: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        return {str(key): _encode_value(item, f"{path}.{key}", arrays) for key, item in items}

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "OUTb":
        return {"labels": _encode_value(value.tolist(), path, arrays)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf":
        name = f"model.{len(arrays)}" if "/" in path else path  # / separates HDF5 groups
        arrays[name] = value
        return {"array": name}
    if isinstance(value, xr.DataArray | xr.Dataset):
        content = value.drop_attrs().to_dict(data="array")
        kind = "DataArray" if isinstance(value, xr.DataArray) else "Dataset"
        return {kind: _encode_value(content, path, arrays)}
    if isinstance(value, list | tuple):
        return list(encode_items(enumerate(value)).values())
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"mapping": encode_items(value.items())}
    if (key := get_class_key(type(value))) in SAVEABLE_CLASSES:
        module, name = key
        settings = _get_custom_settings(value, path) if module else get_constructor_arguments(value)
        return {
            "class": name,
            **({"module": module} if module else {}),
            "settings": encode_items(settings.items()),
            "learned": encode_items(_select_learned_items(vars(value))),
        }
    raise ValueError(
        f"This method cannot be saved: {path} is a {type(value).__name__}, which only pickle "
        "could store, and loading a pickle can run arbitrary code. To save a custom method, "
        "subclass Method and store its learned values in arrays."
    )


def _get_custom_settings(instance: object, path: str) -> dict[str, Any]:
    """Return the settings of a user's class. Raise ValueError if saving would lose any state."""
    try:
        settings = get_constructor_arguments(instance)
    except AttributeError as error:
        raise ValueError(
            f"This method cannot be saved: {type(instance).__name__} must store each argument of "
            f"its __init__ under the same name, but has no attribute {error.name!r}."
        ) from None
    initial_state = vars(type(instance)(**settings))
    for name, value in vars(instance).items():
        if not _is_learned_name(name) and initial_state.get(name) is None and value is not None:
            raise ValueError(
                f"This method cannot be saved: {path}.{name} would be lost. Names of learned "
                f"values must end in an underscore, so call it {name.strip('_')}_."
            )
    return settings


def _find_class(name: str, module: str | None) -> type:
    # A user's class may have moved to another module, such as from a notebook into a file.
    moved = [cls for key, cls in SAVEABLE_CLASSES.items() if key[0] and key[1] == name]
    if cls := SAVEABLE_CLASSES.get((module, name), moved[-1] if moved else None):
        return cls
    raise UnknownClassError(name, module)


def _select_learned_items(attributes: dict[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in attributes.items() if _is_learned_name(name)]


def _is_learned_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")
