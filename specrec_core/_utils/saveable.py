"""The registry of classes that a model file may name."""

# Keyed by (module, name). The module of a built-in class is None, so that the class can be moved.
SAVEABLE_CLASSES: dict[tuple[str | None, str], type] = {}


def saveable[Class: type](cls: Class) -> Class:
    """Register `cls`, so that model files may hold its instances. Every `Method` is registered."""
    SAVEABLE_CLASSES[get_class_key(cls)] = cls
    return cls


def get_class_key(cls: type) -> tuple[str | None, str]:
    return None if is_built_in_class(cls) else cls.__module__, cls.__name__


def is_built_in_class(cls: type) -> bool:
    return cls.__module__.startswith("specrec_core.")
