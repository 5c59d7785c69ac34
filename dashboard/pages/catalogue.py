"""The slug and title of each page, available without importing its module."""

from typing import TYPE_CHECKING

from specrec_dashboard import pages

if TYPE_CHECKING:
    from specrec_dashboard.pages.page import Page

_TITLES_AND_CLASS_NAMES = {
    "bootstrap": ("Bootstrap", "BootstrapPage"),
    "fidelity": ("Colour fidelity", "FidelityPage"),
    "methods": ("Methods", "MethodsPage"),
    "light": ("Light and metamers", "LightPage"),
    "design": ("Camera design", "DesignPage"),
    "your-data": ("Your data", "YourDataPage"),
}
PAGE_TITLES = {slug: title for slug, (title, _) in _TITLES_AND_CLASS_NAMES.items()}


def import_page_class(slug: str) -> type[Page]:
    return getattr(pages, _TITLES_AND_CLASS_NAMES[slug][1])
