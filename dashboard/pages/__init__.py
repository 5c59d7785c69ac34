"""The pages. Each works alone in a notebook; `shell.Dashboard` puts them behind one header."""

from specrec_dashboard.pages.bootstrap import BootstrapPage
from specrec_dashboard.pages.design import DesignPage
from specrec_dashboard.pages.fidelity import FidelityPage
from specrec_dashboard.pages.light import LightPage
from specrec_dashboard.pages.methods import MethodsPage
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.your_data.page import YourDataPage
from specrec_dashboard.state.settings import Settings

PAGES: dict[str, type[Page]] = {
    page.slug: page
    for page in (BootstrapPage, FidelityPage, MethodsPage, LightPage, DesignPage, YourDataPage)
}

__all__ = [
    "PAGES",
    "BootstrapPage",
    "DesignPage",
    "FidelityPage",
    "LightPage",
    "MethodsPage",
    "Settings",
    "YourDataPage",
]
