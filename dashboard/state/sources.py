"""From the names in a visitor's settings to the calls that load what they name."""

from collections.abc import Sequence
from operator import getitem
from typing import Any, Self

import specrec_core as sr
from specrec_core import experiments
from specrec_core.datasets.photographs import PHOTOGRAPHS
from specrec_core.datasets.scenes import SCENES
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.state.settings import (
    DESIGNED,
    GAUSSIAN,
    INTEL_TAU_CAMERA,
    SettingError,
    Snapshot,
)

MAX_HELD_OUT_SETS = 6


def create_spectra_calls(settings: Snapshot, *roles: Sequence[str]) -> list[Call]:
    """Return each role's named sets, joined. A set in several roles is split between them."""
    uploaded = settings.uploads["spectra"]

    def select_part(name: str, role: int) -> Call | Given:
        whole = uploaded.get(name) or Call(sr.load_reflectances, name)
        role_indices = [index for index, names in enumerate(roles) if name in names]
        if len(role_indices) == 1:
            return whole
        parts = Call(experiments.split_patches, spectra=whole, parts=len(role_indices))
        return Call(getitem, parts, role_indices.index(role))

    def join_role(names: Sequence[str], role: int) -> Call:
        sets = tuple(select_part(name, role) for name in names)
        if sets == tuple(Call(sr.load_reflectances, name) for name in names):
            return Call(sr.load_reflectances, *names)
        return Call(sr.join_sets, sets=sets, names=tuple(names))

    return [join_role(names, role) for role, names in enumerate(roles)]


def get_held_out_names(settings: Snapshot, min_count: int = 1) -> list[str]:
    if not min_count <= (count := len(settings.held_out)) <= MAX_HELD_OUT_SETS:
        raise SettingError(
            "held_out",
            f"Choose from {min_count} to {MAX_HELD_OUT_SETS} held-out sets; got {count}.",
        )
    return settings.held_out


def resolve_method(settings: Snapshot, name: str) -> str | Given:
    return settings.uploads["method"].get(name) or _RegisteredName(name)


def get_method_title(name: str) -> str:
    return sr.METHODS[name].title if name in sr.METHODS else name


class _RegisteredName(str):
    """A method's name that compares unequal once it is registered again, for use in cache keys."""

    entry: object

    def __new__(cls, name: str) -> Self:
        registered = super().__new__(cls, name)
        registered.entry = sr.METHODS.get(name)
        return registered

    def __eq__(self, other: object) -> bool:
        return str.__eq__(self, other) is True and getattr(other, "entry", self.entry) is self.entry

    __hash__ = str.__hash__


def create_camera_call(settings: Snapshot, setting: str, **options: Any) -> Call:
    """Return the call that creates the camera named by `setting`, with `Camera`'s `options`."""
    name = getattr(settings, setting)
    if name == GAUSSIAN:
        return Call(sr.Camera.gaussian, filters=settings.filters, **options)
    if name == DESIGNED:
        if settings.design.count("w") < 3:
            raise SettingError(setting, "There is no design yet: make one on Camera design.")
        filters = [map(float, text.split("w")) for text in settings.design.strip("_").split("_")]
        centres, widths = zip(*filters, strict=True)
        return Call(sr.Camera.gaussian, centres=centres, widths=widths, **options)
    options = {"illuminant": "D65"} | options
    if uploaded := settings.uploads["camera"].get(name):
        return Call(sr.Camera.replace, uploaded, **options)
    return Call(sr.load_camera, name, **options)


def create_chart_camera_call(settings: Snapshot) -> Call:
    return create_camera_call(settings, "camera", bits=settings.bits, noise=settings.noise)


def create_image_call(settings: Snapshot, camera: Call) -> Call | Given:
    if settings.image in PHOTOGRAPHS:
        return Call(sr.load_photograph, settings.image, camera=camera)
    if settings.image in SCENES:
        return Call(sr.load_scene, settings.image)
    if settings.image in settings.uploads["image"]:
        return settings.uploads["image"][settings.image]
    if settings.rgb_camera != INTEL_TAU_CAMERA:
        raise SettingError("rgb_camera", f"{settings.image} needs the camera {INTEL_TAU_CAMERA}.")
    return Call(getitem, Call(sr.load_intel_tau), settings.image)


def count_cached(settings: Snapshot, calls: Sequence[Call], min_count: int) -> int:
    """Return how many leading `calls` are cached, counting the first `min_count` in any case."""
    count = min_count
    while count < len(calls) and calls[count] in settings.results:
        count += 1
    return count
