"""Detection of units, quantities and scales in text, with the phrases of vocabulary.toml."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

_MAX_TEXT_LENGTH = 500
# The regular expression around the phrases of each list. vocabulary.toml describes the lists.
_LIST_TEMPLATES = {
    "contains": "{}",
    "words": r"\b({})\b",
    "symbols": r"(?<![^\W\d])({})(?![^\W\d])",
    "first_words": r"^\W*({})\b",
    "equals": "^({})$",
    "labels": r"^{prefix}({}){suffix}($| ?[(\[])",
}
_WILDCARDS = {"*": r"\w+", "[": "[", "]": "]", "(": r"[(\[]", ")": r"[)\]]"}
_SCALE_FACTOR = re.compile(
    r"(?:(?<![a-z])x|[×*]|scaled by|times) ?(10(?:[ ,]?0){1,4}|(1e|10\^)\d)\b"
)
# Clauses that describe something other than the values, such as "from absorbance".
_IRRELEVANT_CLAUSE = re.compile(
    r"(?i:(?<!^data )\b(from|not|input|high|low)) (?!\d).*?(?= to |[,;(\[]|$)"
    r"| = .*|\bby [A-Z]+\b|\bABS (?=[a-z])"
)


def _translate_phrases(phrases: list[str]) -> str:
    """Return a regular expression that matches any of `phrases`."""
    return "|".join(
        "".join(_WILDCARDS.get(character) or re.escape(character) for character in phrase)
        for phrase in phrases
    )


def _compile_section(section: dict[str, list[str]], flags: int = 0) -> re.Pattern[str]:
    """Compile all lists of one section of vocabulary.toml into one pattern."""
    lists = {name: phrases for name, phrases in section.items() if phrases}
    prefix = _translate_phrases([f"{word} " for word in lists.pop("label_prefixes", [])])
    suffix = _translate_phrases([f" {word}" for word in lists.pop("label_suffixes", [])])
    patterns = lists.pop("patterns", []) + [
        _LIST_TEMPLATES[name].format(
            _translate_phrases(phrases), prefix=f"({prefix})?", suffix=f"({suffix})?"
        )
        for name, phrases in lists.items()
    ]
    return re.compile("|".join(patterns), flags)


_VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_UNITS, _QUANTITIES, _SCALES = (
    {name: _compile_section(section) for name, section in _VOCABULARY[group].items()}
    for group in ("unit", "quantity", "scale")
)
WAVELENGTH_HEADING = _compile_section(_VOCABULARY["wavelength_heading"], re.IGNORECASE)


def detect_units(text: str) -> str | None:
    """Return the unit of wavelength or wavenumber that `text` mentions.

    >>> from specrec_core.io.vocabulary import detect_units
    >>> [detect_units(text) for text in ("Wavelength (µm)", "400nm", "cm⁻¹", "Column")]
    ['um', 'nm', 'cm-1', None]
    """
    return _find_first_match(_UNITS, text)


@lru_cache
def detect_quantity(text: str) -> str | None:
    """Return the measured quantity that `text`, a heading, unit or keyword, states.

    >>> from specrec_core.io.vocabulary import detect_quantity
    >>> [detect_quantity(text) for text in ("Abs.", "%R", "W m-2 sr-1 nm-1", "[counts]", "tile")]
    ['absorbance', 'reflectance', 'radiance', 'counts', None]
    """
    return _find_first_match(_QUANTITIES, text)


@lru_cache
def detect_scale(text: str) -> float | None:
    """Return the stored value that means 1, if `text`, a heading, unit or keyword, states it.

    >>> from specrec_core.io.vocabulary import detect_scale
    >>> [detect_scale(text) for text in ("R (%)", "Reflectance x 10000", "R (0-1)", "Grey 50%")]
    [100.0, 10000.0, 1.0, None]
    """
    if detect_quantity(text) and (factor := _SCALE_FACTOR.search(_normalize_text(text))):
        return float(re.sub("[ ,]", "", factor[1]).replace("10^", "1e"))
    scale = _find_first_match(_SCALES, text)
    return None if scale is None else float(scale)


def extract_statement(sentence: str) -> str:
    """Return the part of `sentence`, a title or comment, that can describe the values.

    >>> from specrec_core.io.vocabulary import extract_statement
    >>> extract_statement("Reflectance, not absorbance")
    'Reflectance, '
    >>> extract_statement("Counts converted to reflectance")
    'reflectance'
    """
    statement = _IRRELEVANT_CLAUSE.sub("", sentence[:_MAX_TEXT_LENGTH])
    target = re.split(r"(?:converted|calibrated|transformed) +(?:in)?to ", statement)[-1]
    return target if detect_quantity(target) else statement


def _find_first_match(patterns: dict[str, re.Pattern[str]], text: str) -> str | None:
    text = _normalize_text(text)
    return next((name for name, pattern in patterns.items() if pattern.search(text)), None)


def _normalize_text(text: str) -> str:
    text = unicodedata.normalize("NFKC", text[:_MAX_TEXT_LENGTH]).lower()
    return " ".join(re.sub("[−–]", "-", text).replace("_", " ").split())
