"""The whole dashboard: the pages behind one header, with the state kept in the link."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode

import panel as pn

from specrec_dashboard.export.button import LessonExportControl
from specrec_dashboard.pages.catalogue import PAGE_TITLES, import_page_class
from specrec_dashboard.pages.page import Page
from specrec_dashboard.rendering.panel_hooks import LayoutBoundary
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.session import get_session
from specrec_dashboard.server.tab_storage import KEEP_MINUTES
from specrec_dashboard.state.lessons import LESSONS
from specrec_dashboard.state.links import apply_query, encode_query, get_private_choices, parse_link
from specrec_dashboard.state.settings import SettingError, Settings
from specrec_dashboard.widgets.app_layout import CONTROLS_STYLE, create_app_layout, create_tab_menu
from specrec_dashboard.widgets.browser_tab import BrowserTab
from specrec_dashboard.widgets.controls import (
    CollapsibleSection,
    Control,
    bind_visibility,
    create_button,
    create_setting_control,
)
from specrec_dashboard.widgets.dataset_downloads import create_dataset_controls
from specrec_dashboard.widgets.text import Text

# A browser gets the definitions of custom components only with its first document, so those of
# pages that are imported later must exist by then.
from specrec_dashboard.widgets import uploads  # noqa: F401  # isort: skip

_INKS = {"light": "#3c4149", "dark": "#d0d4da"}


class Dashboard(pn.viewable.Viewer):
    """One visitor's view. A page is built when it is first opened, and then kept."""

    def __init__(self, query: dict[str, str] | None = None) -> None:
        super().__init__()
        query = query or {}
        self.pages: dict[str, Page] = {}
        self._slug, self._lesson, self._is_connected = "", "", False
        self._session = get_session()
        self._lesson_export: LessonExportControl | None = None
        self._note, self._upload_note = (Text(style="note", margin=(0, 12)) for _ in range(2))
        self._sidebars, self._mains = _create_column(), _create_column()
        self._empty_columns: tuple[pn.Column, pn.Column]
        self._tabs = create_tab_menu(list(PAGE_TITLES.values()))
        self._browser = BrowserTab(
            self._wrap_callback(self._handle_tab_opened),
            self._wrap_callback(self._handle_navigation),
        )
        parts = self._browser, self._upload_note, self._note, self._mains
        main = pn.Column(*parts, sizing_mode="stretch_width")
        self._frame = create_app_layout(
            self._tabs, self._sidebars, main, dark=query.get("theme") == "dark"
        )
        self._reset_pages()
        self.open_link(query)
        self._tabs.param.watch(self._wrap_callback(self._handle_tab_change), "active")
        self._frame.param.watch(self._apply_theme, "dark_theme")

    def __panel__(self) -> pn.viewable.Viewable:
        return self._frame

    def open_link(self, query: dict[str, str], private: dict[str, Any] | None = None) -> None:
        """Apply a link's `query`. Invalid values keep their defaults, and a note names them."""
        self._lesson, slug, query, invalid_keys = parse_link(query, list(PAGE_TITLES))
        invalid_keys += apply_query(self.settings, query, private)
        self.show_page(slug)
        notes = self._reset_rejected_settings()
        if invalid_keys:
            names = ", ".join(key[:24] for key in invalid_keys[:8])
            notes.insert(0, f"This link's {names} made no sense here, so the defaults are used.")
        if self._lesson:
            notes.append(LESSONS[self._lesson].task)
        self._note.set_text(" ".join(notes))

    def show_page(self, slug: str) -> None:
        if slug not in self.pages:
            self.pages[slug] = page = import_page_class(slug)(self.settings)
            page.sidebar.stylesheets = [*page.sidebar.stylesheets, CONTROLS_STYLE]
            self._apply_theme()
            self._boundaries[slug] = LayoutBoundary(page.sidebar), LayoutBoundary(page.main)
            # Bokeh lays out all the children of a column when it gains one. So each page goes
            # into an empty column, along with an empty column for the next page.
            filled, self._empty_columns = self._empty_columns, (_create_column(), _create_column())
            for column, *objects in zip(
                filled, self._boundaries[slug], self._empty_columns, strict=True
            ):
                column.objects = objects
        for name, page in self.pages.items():
            page.loop.set_active(name == slug)
            for boundary in self._boundaries[name]:
                boundary.set_hidden(name != slug)
        self._slug = slug
        self._tabs.active = list(PAGE_TITLES).index(slug)
        self.pages[slug].loop.request_view()
        if self._lesson_export is not None:
            self._lesson_export.reset()
        self._update_address()

    def get_link(self) -> str:
        dark = "dark" if self._frame.dark_theme else ""
        view_keys = {"page": self._slug, "lesson": self._lesson, "theme": dark}
        # A setting that is left out would take the lesson's value, not its default.
        preset = LESSONS[self._lesson].values if self._lesson else {}
        query = {key: text for key, text in view_keys.items() if text} | encode_query(
            self.settings, preset
        )
        return "?" + urlencode(query, safe=",")

    def _wrap_callback(self, function: Callable[..., None]) -> Callable[..., None]:
        """Return `function` as a session callback, whose changes reach the browser together."""
        return lambda *arguments: self._session.call_soon(partial(function, *arguments))

    def _reset_pages(self) -> None:
        """Discard all pages, and restore the uploads that the tab had before a reload."""
        for page in self.pages.values():
            page.close()
        self.pages, self.settings, self._storage = {}, Settings(), self._session.storage
        self._boundaries: dict[str, tuple[LayoutBoundary, LayoutBoundary]] = {}
        if self._storage.user_data:
            self.settings.uploads, self.settings.results = self._storage.user_data
            self.settings.refresh_choices()
        self._storage.user_data = self.settings.uploads, self.settings.results
        papers = CollapsibleSection(
            "The papers' data", lambda: create_dataset_controls(self.settings)
        )
        lessons = CollapsibleSection("Lessons and links", self._create_lesson_controls)
        self._empty_columns = _create_column(), self._mains
        self._sidebars.objects, self._mains.objects = [self._empty_columns[0], lessons, papers], []
        bind_visibility(self.settings, "pages", self._tabs)
        bind_visibility(self.settings, "more", papers)
        self.settings.param.watch(self._update_address, list(self.settings.defaults))

    def _handle_tab_opened(self, tab: dict[str, Any]) -> None:
        self._is_connected = True
        self._session.storage = PROCESS.tabs.exchange(self._session.storage, tab["secret"])
        if self._session.storage is not self._storage:
            self._reset_pages()
            self._handle_navigation(tab)
        elif tab["had_uploads"]:
            self._upload_note.set_text(
                f"Your uploads were deleted, as they are {KEEP_MINUTES:g} minutes after you leave "
                "or when the server stops. Upload them again."
            )
        self._update_address()

    def _handle_navigation(self, address: dict[str, Any]) -> None:
        query = dict(parse_qsl(address["link"].removeprefix("?"), keep_blank_values=True))
        self._frame.dark_theme = query.get("theme") == "dark"
        self.open_link(query, address["private"])

    def _reset_rejected_settings(self) -> list[str]:
        """Reset each setting that the page rejects, and return a note for each."""
        notes = []
        for _ in self.settings.defaults:
            try:
                self.pages[self._slug].plan_stages(self.settings.capture_snapshot())
            except SettingError as error:
                default = self.settings.defaults[error.setting]
                if getattr(self.settings, error.setting) != default:
                    setattr(self.settings, error.setting, default)
                    notes.append(f"This link's {error.setting} could not be used: {error}")
                    continue
            except ValueError:
                pass  # the page shows the problem
            break
        return notes

    def _handle_tab_change(self, _: object) -> None:
        if (slug := list(PAGE_TITLES)[self._tabs.active or 0]) == self._slug:
            return
        if self._lesson:  # its task and its hidden controls belong to the page that is being left
            hidden = LESSONS[self._lesson].values["hide"].split(",")
            self.settings.hide = [name for name in self.settings.hide if name not in hidden]
        self._lesson = ""
        self._note.set_text("")
        self._upload_note.set_text("")
        self.show_page(slug)

    def _apply_theme(self, *_: Any) -> None:
        for page in self.pages.values():
            page.set_ink(_INKS["dark" if self._frame.dark_theme else "light"])
        self._update_address()

    def _update_address(self, *_: object) -> None:
        if self._is_connected:
            self._session.call_soon(
                lambda: self._browser.set_address(
                    self.get_link(), get_private_choices(self.settings)
                )
            )

    def _create_lesson_controls(self) -> list[pn.viewable.Viewable]:
        lessons = [
            create_button(
                lesson.title,
                partial(self._wrap_callback(self.open_link), {"lesson": key}),
                margin=(2, 14),
            )
            for key, lesson in LESSONS.items()
        ]
        reset = create_button(
            "Reset everything", self._wrap_callback(lambda: self.open_link({"page": self._slug}))
        )
        self._lesson_export = LessonExportControl(lambda: (self.pages[self._slug], self._lesson))
        return [
            *lessons,
            self._lesson_export,
            create_setting_control(self.settings, "hide"),
            Control(reset, "The address bar always holds the link to what you see."),
        ]


def _create_column() -> pn.Column:
    return pn.Column(sizing_mode="stretch_width")
