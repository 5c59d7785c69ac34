"""Formatting of cameras, data sets and settings for the pages' text."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import param

from specrec_dashboard.state.settings import DESIGNED, GAUSSIAN, Settings, Snapshot


def describe_camera(settings: Snapshot, setting: str = "camera") -> str:
    name = getattr(settings, setting)
    if name == GAUSSIAN:
        return f"{settings.filters} filters"
    return f"{settings.design.count('w')} designed filters" if name == DESIGNED else f"the {name}"


def describe_sets(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{len(names)} held-out sets"


def mentions_controls(sentence: str, labels: Iterable[str]) -> bool:
    """Return whether `sentence` tells the reader to use a control with one of `labels`."""
    verbs = r"(?i:drag|change|choose|move) (the |a )?"
    return any(re.search(rf"\b{verbs}{re.escape(label)}\b", sentence) for label in labels)


def remove_control_sentences(caption: str, labels: Sequence[str]) -> str:
    """Return `caption` without the sentences that mention a control with one of `labels`."""
    return " ".join(
        sentence
        for sentence in re.split(r"(?<=\.) ", caption)
        if not mentions_controls(sentence, labels)
    )


def describe_splits(*names: str) -> list[str]:
    """Return a sentence for each set that is named in more than one role."""
    descriptions = {2: "two roles, so each gets half", 3: "three roles, so each gets a third"}
    return [
        f"{name} plays {descriptions[count]} of its patches."
        for name, count in Counter(names).items()
        if count > 1
    ]


def describe_settings(settings: Settings, values: Snapshot, names: Iterable[str]) -> str:
    """Return the label and the value of each named setting, as the controls show them."""
    return "; ".join(
        f"{settings.param[name].label} {_format_value(settings.param[name], getattr(values, name))}"
        for name in names
    )


def _format_value(parameter: param.Parameter, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(value) or "none"
    labels = parameter.get_range() if isinstance(parameter, param.Selector) else {}
    return next((label for label, option in labels.items() if option == value), str(value))
