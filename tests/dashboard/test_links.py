from urllib.parse import parse_qsl

import pytest

from specrec_dashboard.pages import PAGES, Settings
from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.state.links import apply_query, encode_query


def test_link_round_trips_all_settings():
    first, second = Settings(), Settings()
    first.param.update(filters=3, gamma=1e-9, seed=8, exact=True, held_out=["soils", "built"])
    first.param.update(design="450w40_550.5w30_650w60", camera="designed", hide=["bits", "more"])
    assert apply_query(second, encode_query(first)) == []
    assert all(getattr(first, name) == getattr(second, name) for name in first.defaults)
    assert encode_query(Settings()) == {}


@pytest.mark.parametrize(
    "query",
    [
        "filters=17",
        "filters=seven",
        "iterations=999999",
        "rounds=100000",
        "gamma=nan",
        "exact=perhaps",
        "training=../../etc/passwd",
        "held_out=leaves,nothing",
        "design=" + "500w20_" * 40,
        "name=x",
        "results=x",
    ],
)
def test_invalid_value_keeps_default_and_is_named(query):
    settings = Settings()
    invalid_keys = apply_query(settings, dict(parse_qsl(query + "&bits=6")))
    assert invalid_keys == [query.split("=")[0]]
    assert encode_query(settings) == {"bits": "6"}


@pytest.mark.parametrize("lesson", LESSONS.values(), ids=LESSONS)
def test_lesson_queries_are_valid(lesson):
    assert apply_query(Settings(), dict(parse_qsl(lesson.query))) == ["page"]


def test_link_can_hide_any_control():
    names = {name for page in PAGES.values() for name in (*page.main_controls, *page.more_controls)}
    settings = Settings()
    assert apply_query(settings, {"hide": ",".join(names)}) == []
    assert set(settings.hide) == names
