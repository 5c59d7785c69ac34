"""Normalisation of patch and channel names, shared by all readers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import xarray as xr

_INVISIBLE_CHARACTERS = str.maketrans("\u00a0\u202f", "  ", "\0\u200b\ufeff")


def normalize_name(name: str) -> str:
    """Return `name` in NFC form, without invisible characters or surrounding spaces."""
    return unicodedata.normalize("NFC", name).translate(_INVISIBLE_CHARACTERS).strip()


def make_unique_names(names: Iterable[str], notes: list[str]) -> list[str]:
    """Normalise `names` and number the blanks and duplicates. Duplicates are added to `notes`."""
    unique_names: dict[str, None] = {}
    duplicate_counts: Counter[str] = Counter()
    for number, raw_name in enumerate(names, 1):
        name = normalize_name(raw_name) or str(number)
        name = label = re.sub(r"^'(?=[\s']*[-=+@])", "", name)  # Undo `safe_csv`.
        while label in unique_names:
            duplicate_counts[name] += 1
            label = f"{name} ({duplicate_counts[name] + 1})"
        unique_names[label] = None
    if duplicate_counts:
        notes.append(f"names: repeats numbered, such as '{next(iter(duplicate_counts))} (2)'")
    return list(unique_names)


def normalize_channel_names(names: list[str]) -> list[str] | list[int]:
    """Shorten red, green and blue to R, G and B, as in images, and convert "1", "2", … to int.

    >>> from specrec_core.io.names import normalize_channel_names
    >>> normalize_channel_names(["RGB_R", "green", "NIR"]), normalize_channel_names(["1", "2"])
    (['R', 'G', 'NIR'], [1, 2])
    """
    numbers = list(range(1, len(names) + 1))
    if names == list(map(str, numbers)):
        return numbers
    matches = [re.fullmatch(r"(?:rgb_)?(r|red|g|green|b|blue)", name.lower()) for name in names]
    short_names = [
        match[1][0].upper() if match else name for match, name in zip(matches, names, strict=True)
    ]
    return short_names if len(set(short_names)) == len(short_names) else names


def sort_rgb_channels(array: xr.DataArray) -> xr.DataArray:
    """Order RGB channels as R, G, B, since colour matrices and white points are positional."""
    is_rgb = set(array["channel"].values.tolist()) == set("RGB")
    return array.sel(channel=list("RGB")) if is_rgb else array
