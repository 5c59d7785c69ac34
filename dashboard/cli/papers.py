"""`specrec data` and `specrec reproduce`: the papers' data, tables and figures."""

from pathlib import Path
from typing import Annotated

import typer


def data(
    names: Annotated[list[str] | None, typer.Argument(help="The sets to download.")] = None,
    download_all: Annotated[bool, typer.Option("--all", help="Download every set.")] = False,
) -> None:
    """List the papers' data sets with their terms, or download some."""
    from specrec_core.datasets.cache import get_cache_directory
    from specrec_core.datasets.downloads import download, list_downloads

    datasets = {dataset.name: dataset for dataset in list_downloads()}
    if unknown := [name for name in names or () if name not in datasets]:
        raise ValueError(f"Unknown download {unknown[0]!r}. Choose from {', '.join(datasets)}.")
    for name in datasets if download_all or not names else names:
        dataset = datasets[name]
        size = f", {dataset.size / 1000:,.0f} kB" if dataset.size else ""
        typer.secho(f"{name} ({'present' if dataset.present else 'absent'}{size})", bold=True)
        typer.echo(f"  {dataset.description}\n  Credit: {dataset.credit}\n  Terms: {dataset.terms}")
        if names or download_all:
            download(name)
            typer.echo("  Ready, and checked against its hashes.")
    typer.echo(f"The cache is {get_cache_directory()}. Set SPECREC_DATA to use another directory.")
    if not (names or download_all):
        typer.echo("Download with `specrec data NAME` or `specrec data --all`.")


def reproduce(
    output: Annotated[Path, typer.Option("--output", "-o", help="The report to write.")] = Path(
        "specrec-report.html"
    ),
    seeds: Annotated[int, typer.Option(min=1, help="Repeats of the bootstrap.")] = 20,
    network_seeds: Annotated[
        int, typer.Option(min=1, help="Repeats of A+ and of HSCNN-R's training.")
    ] = 1,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the report.")] = False,
) -> None:
    """Rebuild both papers' tables and figures as one offline HTML report."""
    from specrec_dashboard.report.paper_report import write_paper_report

    write_paper_report(output, overwrite, seeds, network_seeds)
    typer.echo(f"Saved {output}")
