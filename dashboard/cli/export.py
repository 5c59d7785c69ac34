"""`specrec export`: saves a lesson as one HTML file."""

from pathlib import Path
from typing import Annotated
from urllib.parse import parse_qsl

import typer


def export(
    lesson: Annotated[
        str, typer.Argument(help="A ready-made lesson's name, or a link in quotation marks.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(help="A slider to keep, such as filters or bits=6,8,12. Repeat it for more."),
    ] = None,
    task: Annotated[str | None, typer.Option(help="What the students are to do.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Save a lesson as one HTML file that opens offline, with live sliders."""
    from specrec_core.io.atomic import open_atomic_path
    from specrec_dashboard.export.document import write_lesson
    from specrec_dashboard.export.sliders import (
        check_has_sliders,
        count_views,
        describe_excess_views,
        get_default_selection,
        select_sliders,
    )
    from specrec_dashboard.pages import PAGES, Settings
    from specrec_dashboard.state.lessons import LESSONS
    from specrec_dashboard.state.links import apply_query, parse_link

    link = f"?lesson={lesson}" if lesson in LESSONS else lesson.strip()
    if not any(symbol in link for symbol in ("?", "=", "://")):
        raise ValueError(f"Unknown lesson {lesson!r}. Give a link, or one of {', '.join(LESSONS)}.")
    query_string = link.partition("#")[0].rpartition("?")[2]
    query = dict(parse_qsl(query_string, keep_blank_values=True)) if "=" in query_string else {}
    name, slug, values, invalid_keys = parse_link(query, list(PAGES))
    settings = Settings()
    invalid_keys += apply_query(settings, values)
    if invalid_keys:
        raise ValueError(
            f"The link has an unknown key or an invalid value: {', '.join(invalid_keys)}."
        )
    check_has_sliders(PAGES[slug])

    output = output or Path(f"specrec-{name or slug}.html")
    with open_atomic_path(output, overwrite) as temporary_path:
        page = PAGES[slug](settings, active=False)
        sliders = select_sliders(
            page, _parse_keep_options(keep) if keep else get_default_selection(page, name)
        )
        if problem := describe_excess_views(sliders):
            sizes = ", ".join(f"{slider.name} ({len(slider.values)} values)" for slider in sliders)
            raise ValueError(
                f"{problem} Which should stay? Name each with --keep NAME, or with "
                f"--keep NAME=VALUE,VALUE for some of its values: {sizes}."
            )
        if task is None:
            task = LESSONS[name].task if name else ""
        write_lesson(temporary_path, page, sliders, task)
    typer.echo(
        f"Saved {output}: {count_views(sliders)} views, {output.stat().st_size / 1e6:.1f} MB"
    )


def _parse_keep_options(options: list[str]) -> dict[str, list[str]]:
    selection: dict[str, list[str]] = {}
    for option in options:
        names, _, values = option.partition("=")
        for name in names.split(","):
            selection[name.strip()] = [
                value.strip() for value in values.split(",") if value.strip()
            ]
    return selection
