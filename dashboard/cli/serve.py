"""`specrec serve` and `specrec notebooks`: start the dashboard, and copy the notebooks."""

import errno
import gc
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 5006,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    address: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    origin: Annotated[
        list[str] | None, typer.Option(help="A host:port that visitors type. May be repeated.")
    ] = None,
    password: Annotated[
        str | None, typer.Option(envvar="SPECREC_PASSWORD", help="Ask visitors for this password.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:FACTORY", help="Offer your own method too. May be repeated."),
    ] = None,
    num_procs: Annotated[
        int, typer.Option(min=1, help="Processes that share the visitors. Not on Windows.")
    ] = 1,
) -> None:
    """Serve the dashboard."""
    _require_free_port(address, port)
    gc.disable()  # until the server is loaded: imports create no garbage
    if method:
        from specrec_core.methods.registry import import_method

        for name in method:
            if ":" not in name:
                raise ValueError(f"--method must be MODULE:FACTORY; got {name!r}.")
            import_method(name)

    from specrec_dashboard.serving import serve

    serve(port, address, browser, origin or [], password, num_procs)


def _require_free_port(address: str, port: int) -> None:
    from tornado.netutil import bind_sockets

    try:
        for listener in bind_sockets(port, address):
            listener.close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OSError(
                f"Port {port} is in use, perhaps by another specrec. Stop that program, or choose "
                f"another port: specrec serve --port {port % 65535 + 1}"
            ) from None
        raise OSError(f"Cannot listen on {address}, port {port}: {error.strerror}.") from None


def notebooks(
    directory: Annotated[Path, typer.Argument(help="The output directory.")] = Path(
        "specrec-notebooks"
    ),
) -> None:
    """Copy the lessons into a directory. Existing notebooks are kept."""
    directory.mkdir(parents=True, exist_ok=True)
    for lesson in sorted(Path(str(files("specrec_notebooks"))).glob("*.ipynb")):
        if (directory / lesson.name).exists():
            typer.echo(f"Kept your {lesson.name}")
        else:
            shutil.copyfile(lesson, directory / lesson.name)
    typer.echo(f"Open them with: jupyter lab {directory}")
