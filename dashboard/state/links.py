"""Settings to and from the query string of a link."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import param

from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.state.settings import Settings

_THEMES = ("dark", "default", "light")


def parse_link(
    query: Mapping[str, str], pages: list[str]
) -> tuple[str, str, dict[str, str], list[str]]:
    """Return (lesson, page, settings, invalid keys). The link's settings override the lesson's.

    A lesson belongs to one page, so it is dropped from a link to any other page.
    """
    settings = {key: text for key, text in query.items() if not key.startswith("bokeh-")}
    lesson, page, theme = (settings.pop(key, "") for key in ("lesson", "page", "theme"))
    known = ("page", page, pages), ("lesson", lesson, LESSONS), ("theme", theme, _THEMES)
    invalid_keys = [key for key, text, choices in known if text and text not in choices]
    preset = LESSONS[lesson].values if lesson in LESSONS else {}
    lesson_page = preset.pop("page", pages[0])
    page = page if page in pages else lesson_page
    if lesson in LESSONS and page == lesson_page:
        return lesson, page, preset | settings, invalid_keys
    return "", page, settings, invalid_keys


def encode_query(settings: Settings, always: Collection[str] = ()) -> dict[str, str]:
    """Return the settings that are changed or in `always`, as text, without uploads."""
    uploads, query = _list_upload_names(settings), {}
    for name, default in settings.defaults.items():
        items = _as_list(value := getattr(settings, name))
        public = [item for item in items if item not in uploads]
        if (value != default or name in always) and (public or not items):
            query[name] = ",".join(map(_format_value, public))
    return query


def get_private_choices(settings: Settings) -> dict[str, Any]:
    """Return the settings that name one of the visitor's uploads, which a link cannot carry."""
    uploads = _list_upload_names(settings)
    values = {name: getattr(settings, name) for name in settings.defaults}
    return {name: value for name, value in values.items() if uploads & set(_as_list(value))}


def apply_query(
    settings: Settings, query: Mapping[str, str], private: Mapping[str, Any] | None = None
) -> list[str]:
    """Set the settings in `query`, reset the others, and return the invalid keys.

    `private` choices take precedence, where their uploads still exist.
    """
    invalid_keys = [name for name in query if name not in settings.defaults]
    with param.parameterized.batch_call_watchers(settings):
        for name, default in settings.defaults.items():
            if private and name in private:
                with suppress(ValueError):
                    setattr(settings, name, private[name])
                    continue
            try:
                value = (
                    _parse_value(settings.param[name], query[name]) if name in query else default
                )
                setattr(settings, name, value)
            except ValueError, KeyError:
                setattr(settings, name, default)
                invalid_keys.append(name)
    return invalid_keys


def _list_upload_names(settings: Settings) -> set[str]:
    return {name for uploads in settings.uploads.values() for name in uploads}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _format_value(value: Any) -> str:
    return f"{value:g}" if isinstance(value, int | float) else value


def _parse_value(parameter: param.Parameter, text: str) -> Any:
    if isinstance(parameter, param.ListSelector):
        return list(dict.fromkeys(filter(None, text.split(","))))
    if isinstance(parameter, param.Boolean):
        return {"1": True, "0": False, "true": True, "false": False}[text.lower()]
    if isinstance(parameter.default, int | float):
        return type(parameter.default)(text)
    return text
