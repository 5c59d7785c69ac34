"""Thirty visitors open the page at once, then thirty more, and all sixty move sliders.

They speak Bokeh's protocol directly, since sixty browsers would starve the server of its cores.
Each jumps to random values, which prefetching cannot foresee, and asks for prefetches meanwhile.
"""

import asyncio
import json
import random
import re
import time
from collections.abc import Iterator
from itertools import product
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import psutil
from browser_driver import serve_dashboard
from timing import print_heading, print_row, wait_until_idle
from tornado.httpclient import AsyncHTTPClient, HTTPRequest
from tornado.websocket import websocket_connect

from specrec_dashboard.pages import BootstrapPage

GROUP_SIZE, DURATION_SECONDS, CHECKED_COUNT = 30, 20, 6
PROCESS_COUNTS = 1, 2
PAUSE_SECONDS = 10  # between the last opening and the first move
# With a seed of their own, no visitor's view is another's from the cache.
CLASSES = {"One link": [0] * 2 * GROUP_SIZE, "Own seeds": list(range(1, 1 + 2 * GROUP_SIZE))}
SLIDERS = {"Filters": ("filters", range(3, 17)), "Bit depth": ("bits", range(4, 17))}


def iterate_models(value: Any) -> Iterator[dict]:
    if isinstance(value, dict) and "attributes" in value:
        yield value
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            yield from iterate_models(item)


def _encode_map(entries: dict[str, Any]) -> dict[str, Any]:
    return {"type": "map", "entries": list(entries.items())}


class Student:
    def __init__(self, seed: int, index: int) -> None:
        self._random, self._send_lock = random.Random(index), asyncio.Lock()
        self.settings, self.answer = {"filters": 7, "bits": 12, "seed": seed}, ""
        self.latencies: list[float] = []
        self._neighbours: list[dict[str, int]] = []  # still to be prefetched
        self._maps_drawn = asyncio.Event()

    async def connect(self, url: str) -> None:
        start = time.perf_counter()
        page = await AsyncHTTPClient(max_clients=GROUP_SIZE).fetch(
            f"{url}/?seed={self.settings['seed']}", request_timeout=120
        )
        token = re.findall(r'"token":\s*"([^"]+)"', page.body.decode())[0]
        request = HTTPRequest(url.replace("http", "ws") + "/ws", headers={"Origin": url})
        self._socket = await websocket_connect(request, subprotocols=["bokeh", token])
        await self._socket.read_message()  # the server's greeting
        await self._send("PULL-DOC-REQ", {})
        while '"roots"' not in (message := await self._socket.read_message()):
            pass
        models = list(iterate_models(json.loads(message)))
        self._sliders = {
            m["attributes"]["label"]: m["id"]
            for m in models
            if str(m["attributes"].get("label")) in SLIDERS
        }
        self._listener = asyncio.create_task(self._listen())
        ready = {"type": "event", "name": "document_ready", "values": {"type": "map"}}
        await self._send_patch(kind="MessageSent", msg_type="bokeh_event", msg_data=ready)
        self._components = {m["attributes"].get("class_name"): m["id"] for m in models}
        hello = {"secret": token, "link": "", "private": _encode_map({}), "had_uploads": False}
        await self._send_message("BrowserTab", _encode_map(hello))
        await self._send_message("Display", json.dumps({"kind": "reset", "sizes": {}}))
        await asyncio.wait_for(self._maps_drawn.wait(), 120)
        self.opening_seconds = time.perf_counter() - start

    async def move_sliders(self) -> None:
        rng, end = self._random, time.monotonic() + DURATION_SECONDS
        while time.monotonic() < end:
            await asyncio.sleep(rng.uniform(2, 6))
            label = rng.choice(list(SLIDERS))
            name, values = SLIDERS[label]
            self.settings[name] = rng.choice([v for v in values if v != self.settings[name]])
            self._maps_drawn.clear()
            start, slider = time.perf_counter(), {"id": self._sliders[label]}
            await self._send_patch(
                kind="ModelChanged", model=slider, attr="value", new=self.settings[name]
            )
            await asyncio.wait_for(self._maps_drawn.wait(), 60)
            self.latencies.append(time.perf_counter() - start)
            await self._send_message(
                "BrowserTab", _encode_map({"input_count": len(self.latencies)})
            )

    def disconnect(self) -> None:
        self._socket.close()

    async def _listen(self) -> None:
        while (message := await self._socket.read_message()) is not None:
            if isinstance(message, str):
                await self._read_message(message)

    async def _read_message(self, message: str) -> None:
        for quoted in re.findall(r'\["header",\s*(".*?[^\\]")\]', message):
            header = json.loads(json.loads(quoted))
            positions, view = header["positions"], header["view"]
            if header["kind"] == "view" and self.settings.items() <= positions.items():
                if "maps" in view["figures"] and "maps" not in header["outdated"]:
                    self.answer = view["text"]["answer"]
                    self._maps_drawn.set()
                steps = [] if view["is_pending"] else product(SLIDERS.values(), (1, -1))
                self._neighbours = [
                    positions | {name: positions[name] + step}
                    for (name, values), step in steps
                    if positions[name] + step in values
                ]
            if self._neighbours:
                request = {"kind": "prefetch", "positions": self._neighbours.pop()}
                await self._send_message("Display", json.dumps(request))

    async def _send_message(self, component: str, data: Any) -> None:
        values = _encode_map({"model": {"id": self._components[component]}, "data": data})
        event = {"type": "event", "name": "data_event", "values": values}
        await self._send_patch(kind="MessageSent", msg_type="bokeh_event", msg_data=event)

    async def _send_patch(self, **event: Any) -> None:
        await self._send("PATCH-DOC", {"events": [event]})

    async def _send(self, kind: str, content: dict) -> None:
        async with self._send_lock:  # the frames of two messages must not interleave
            for frame in ({"msgid": str(time.monotonic_ns()), "msgtype": kind}, {}, content):
                await self._socket.write_message(json.dumps(frame))


def compute_expected_answer(student: Student) -> str:
    return BootstrapPage(**student.settings).loop.displayed.text["answer"]


def list_processes(server: Any) -> list[psutil.Process]:
    return [parent := psutil.Process(server.pid), *parent.children()]


async def wait_until_all_idle(server: Any) -> None:
    processes = list_processes(server)
    await asyncio.gather(*(asyncio.to_thread(wait_until_idle, p.pid) for p in processes))


async def run_class(server: Any, label: str, seeds: list[int]) -> dict[str, object]:
    await wait_until_all_idle(server)
    students = [Student(seed, index) for index, seed in enumerate(seeds)]
    for group in (students[:GROUP_SIZE], students[GROUP_SIZE:]):
        await asyncio.gather(*(student.connect(server.url) for student in group))
    await asyncio.sleep(PAUSE_SECONDS)
    await asyncio.gather(*(student.move_sliders() for student in students))
    memory = sum(process.memory_full_info().uss for process in list_processes(server))
    for student in students:
        student.disconnect()
    latencies = np.concatenate([student.latencies for student in students])
    results = {
        "thirty open, s": round(
            max(student.opening_seconds for student in students[:GROUP_SIZE]), 1
        ),
        "sixty move: median, 95th percentile, slowest, s": np.percentile(
            latencies, [50, 95, 100]
        ).round(2),
        f"wrong answers of {CHECKED_COUNT}": sum(
            student.answer != compute_expected_answer(student)
            for student in students[:CHECKED_COUNT]
        ),
        "memory, MB": round(memory / 1e6),
    }
    return {f"{label}: {name}": value for name, value in results.items()}


def run_classes(processes: int) -> dict[str, object]:
    results: dict[str, object] = {}
    with TemporaryFile("a+") as log:
        for label, seeds in CLASSES.items():
            with serve_dashboard("--num-procs", str(processes), log=log) as server:
                time.sleep(1)  # until the processes have forked
                results |= asyncio.run(run_class(server, label, seeds))
        log.seek(0)
        return results | {"Errors in the server's log": log.read().count("Traceback")}


def main() -> None:
    classes = [run_classes(processes) for processes in PROCESS_COUNTS]
    print_heading("A class", "One process", "Two processes")
    for name in classes[0]:
        print_row(name, *(results[name] for results in classes))
