"""The phrase lists of vocabulary.toml."""

import pytest

from specrec_core.io import vocabulary


@pytest.mark.parametrize(
    ("section", "matching_text", "other_text"),
    [
        ({"contains": ["albedo"]}, "mean albedos", "albed"),
        ({"words": ["albedo"]}, "mean albedo", "albedo2"),
        ({"symbols": ["nm"]}, "400nm", "environment"),
        ({"first_words": ["wl"]}, "# wl 1", "mean wl"),
        ({"equals": ["raw"]}, "raw", "raw umber"),
        ({"labels": ["power"]}, "power [mw]", "power red"),
        ({"labels": ["power"], "label_prefixes": ["direct"]}, "direct power", "solar power"),
        ({"labels": ["scope"], "label_suffixes": ["mode"]}, "scope mode (a)", "scope b"),
        ({"patterns": [r"^r\d"], "words": []}, "r1", "red"),
        ({"words": ["micro*"]}, "microns", "micro"),
        ({"words": ["extin[ck]tion"]}, "extinktion", "extintion"),
        ({"contains": ["(m)"]}, "[m]", "m"),
        ({"contains": ["ref."]}, "ref.", "refl"),
    ],
)
def test_phrase_list_matches_as_documented(section, matching_text, other_text):
    pattern = vocabulary._compile_section(section)
    assert pattern.search(matching_text)
    assert not pattern.search(other_text)
