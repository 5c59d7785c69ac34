"""Execution of jobs, locally or on a Dask cluster, with progress reports."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any

from specrec_core._utils.dask_client import find_dask_client
from specrec_core._utils.progress import report_progress, watch_progress

_TASK = "Comparing methods"


def run_jobs[Result](
    function: Callable[..., Result], shared: Any, jobs: Sequence[tuple], progress: bool
) -> list[Result]:
    """Return `function(shared, *job)` for each job, in the order of `jobs`."""
    from tqdm import tqdm

    client, results = find_dask_client(), {}
    if client is None:
        finished = _run_locally(function, shared, jobs)
    else:
        finished = _run_on_cluster(client, function, shared, jobs)
    report_progress(_TASK, 0.0)
    bar = tqdm(desc=_TASK, total=len(jobs), unit="fit", delay=1, disable=not progress)
    with bar, closing(finished):
        for index, result in finished:
            results[index] = result
            bar.update()
            report_progress(_TASK, len(results) / len(jobs))
    return [results[index] for index in range(len(jobs))]


def _run_locally(
    function: Callable, shared: Any, jobs: Sequence[tuple]
) -> Generator[tuple[int, Any]]:
    for index, job in enumerate(jobs):
        with watch_progress(lambda *_: None):  # one bar for all the fits, not one for each
            result = function(shared, *job)
        yield index, result


def _run_on_cluster(
    client: Any, function: Callable, shared: Any, jobs: Sequence[tuple]
) -> Generator[tuple[int, Any]]:
    from distributed import as_completed

    (scattered,) = client.scatter([shared], hash=False)
    indices = {
        client.submit(function, scattered, *job, pure=False): index
        for index, job in enumerate(jobs)
    }
    try:
        for future in as_completed(indices):
            yield indices[future], future.result()
    finally:
        client.cancel(list(indices))
