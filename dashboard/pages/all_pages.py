"""Every page's class, by slug. Importing this module imports them all."""

from specrec_dashboard.pages.catalogue import PAGE_TITLES, import_page_class

PAGES = {slug: import_page_class(slug) for slug in PAGE_TITLES}
