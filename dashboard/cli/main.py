"""Entry point of the `specrec` command."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from specrec_dashboard.cli import calibrate, export, papers, reconstruct, serve

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(serve.serve)
app.command()(serve.notebooks)
app.command()(export.export)
app.command()(papers.reproduce)
app.command()(papers.data)
app.command()(calibrate.fit)
app.command()(reconstruct.reconstruct)
app.command()(calibrate.evaluate)


@app.callback(invoke_without_command=True)
def _start_command(context: typer.Context) -> None:
    """Recover reflectance spectra from camera responses. With no command, opens the dashboard."""
    if context.invoked_subcommand is None:
        serve.serve(password=os.environ.get("SPECREC_PASSWORD"))
    elif context.invoked_subcommand != "serve" and "--help" not in sys.argv:
        from specrec_core.io.atomic import raise_on_termination_signals

        context.with_resource(raise_on_termination_signals())
        context.with_resource(_show_progress_bar())


@contextmanager
def _show_progress_bar() -> Iterator[None]:
    from tqdm import tqdm

    from specrec_core import watch_progress

    bar_format = "{desc}: {percentage:3.0f}% {bar} {elapsed}"
    with tqdm(
        total=1.0, delay=1, leave=False, disable=None, bar_format=bar_format, miniters=0
    ) as bar:

        def update_bar(task: str, fraction: float) -> None:
            bar.set_description_str(task, refresh=False)
            bar.update(fraction - bar.n)

        with watch_progress(update_bar):
            yield


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows uses cp1252 for files, which has no Δ
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except (ValueError, OSError) as error:
        from specrec_dashboard.cli.diagnostics import format_error

        sys.exit(f"specrec: {format_error(error)}")
