"""All the state that the sessions of one process share."""

import threading
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from specrec_dashboard.server.result_cache import ResultCache
from specrec_dashboard.server.scheduler import Scheduler
from specrec_dashboard.server.tab_storage import TabRegistry


class ProcessState:
    def __init__(self) -> None:
        self.scheduler = Scheduler()
        self.results = ResultCache(megabytes=250)
        self.tabs = TabRegistry()
        self.sessions: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # by Bokeh document
        self.downloads: WeakValueDictionary[str, Any] = WeakValueDictionary()  # by address
        self.warm_up_thread: threading.Thread | None = None
        self.is_warm = True  # False while a server is loading the kernels of its first view

        # HoloViews keeps the options of all objects in one table that is not thread-safe.
        self.holoviews_lock = threading.RLock()  # also guards the three caches below
        self.option_holders: LRUCache = LRUCache(2000)
        self.element_prototypes: LRUCache = LRUCache(1000)
        self.figure_templates: LRUCache = LRUCache(200)


PROCESS = ProcessState()
