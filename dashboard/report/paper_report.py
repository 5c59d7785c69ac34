"""Self-contained HTML report that reproduces both papers' tables and figures."""

from collections.abc import Iterator, Mapping
from html import escape
from os import PathLike

import holoviews as hv
import pandas as pd
from bokeh.embed import components
from bokeh.resources import Resources

import specrec_core as sr
from specrec_core import experiments
from specrec_core.datasets.cache import is_downloaded
from specrec_core.io.atomic import open_atomic_path
from specrec_dashboard.plots.bootstrap import plateaus
from specrec_dashboard.plots.paper_figures import end_of_pipe_images, operator_histogram
from specrec_dashboard.report.paper_tables import (
    build_bootstrap_table,
    build_chart_table,
    build_fidelity_table,
)

_TITLE = "Two papers on spectral reconstruction, reproduced"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #22262d; max-width: 1140px; margin: 2em auto }
h2 { margin-top: 2.2em; border-bottom: 2px solid #1f7fc1 }
h3 { margin: 1.8em 0 0.2em }
p { max-width: 52em; margin: 0.4em 0 0.8em }
table { border-collapse: collapse; font-size: 14px; white-space: nowrap }
th, td { padding: 0.3em 0.6em; text-align: left; border-bottom: 1px solid #dde0e5 }
thead tr:first-child th[colspan] { background: #eef2f7; border-left: 6px solid white }
.row { display: flex; gap: 12px; margin-top: 12px }
.row > div { flex: 1; min-width: 0 }
"""


def write_paper_report(
    path: str | PathLike[str] = "specrec-report.html",
    overwrite: bool = False,
    seeds: int = 20,
    network_seeds: int = 1,
) -> None:
    """Run both papers' experiments on downloaded or built-in data, and write HTML to `path`.

    `seeds` repeats the bootstrap. `network_seeds` repeats A+, and HSCNN-R where it is trained.
    """
    if min(seeds, network_seeds) < 1:
        raise ValueError(f"seeds and network_seeds must be >= 1; got {seeds} and {network_seeds}.")
    with open_atomic_path(path, overwrite) as temporary_path:
        body = [
            *_render_bootstrap_section(seeds),
            *_render_chart_section(seeds),
            *_render_fidelity_section(network_seeds),
            *_render_credits_section(),
        ]
        # `render_js` would add links to Panel's scripts, which these figures do not need.
        bokeh_script = (
            f"<script>{';'.join(Resources('inline', components=['bokeh']).js_raw)}</script>"
        )
        head = f'<meta charset="utf-8"><title>{_TITLE}</title><link rel="icon" href="data:,">'
        page = f'<!doctype html><html lang="en-GB">{head}<style>{_STYLE}</style>{bokeh_script}'
        temporary_path.write_text(
            "\n".join([page, _render_tag("h1", _TITLE), *body, "</html>"]), "utf-8"
        )


def _render_bootstrap_section(seeds: int) -> Iterator[str]:
    study = experiments.bootstrap_tables(experiments.stand_ins(), range(seeds))
    fitted_sets, held_out = study.isel(dataset=slice(2)), study.isel(dataset=slice(2, None))
    yield _render_tag(
        "h2", "Ribés and Schmitt: improving reflectance reconstruction using bootstrap"
    )
    yield _render_tag(
        "p",
        "Seven Gaussian filters, 12 bits and 100 resamples a round. Errors are mean squared errors "
        "in units of 0.0001, which is the size of the paper's “RMS”. Gains are the mean ± the "
        f"deviation over {seeds} seeds. Pooling is one plain fit on the training and selection "
        "sets together. Only the held-out sets measure generalisation.",
    )
    yield _render_sources({"Data": ", ".join(map(_describe_origin, study["dataset"].values))})
    yield _render_tag("h3", "Table 1. The training and selection sets, after one round")
    yield _render_table(build_bootstrap_table(fitted_sets, rounds=1))
    yield _render_tag("h3", "Table 2. The held-out sets, after one round")
    yield _render_table(build_bootstrap_table(held_out, rounds=1))
    yield _render_tag("h3", "Table 3. Every set, after five rounds")
    yield _render_table(build_bootstrap_table(study, rounds=5))
    yield _render_tag("h3", "Figures 1 and 2. The error by round")
    yield _render_tag(
        "p",
        "Lines are the first seed, bands the range over seeds, and diamonds the pooled fit. In the "
        "paper the selection error levels off after 5 rounds. Here it has made 90% of its fall "
        f"after {study['stop'].min().item()} to {study['stop'].max().item()}.",
    )
    yield _render_figures(
        *(plateaus(part, "MSE").opts(width=560) for part in (fitted_sets, held_out))
    )


def _render_chart_section(seeds: int) -> Iterator[str]:
    name = "kremer" if is_downloaded("kremer") else "aces190"
    spectra = sr.load_reflectances(name)
    charts = {"Simulated chart": (experiments.noisy_chart(spectra), spectra)}
    sources = {
        "Simulated chart": f"{_describe_origin(name)}, seven filters, 12 bits and 1% shot noise"
    }
    if is_downloaded("chart_7band"):
        charts["Real chart"] = sr.load_chart_7band()
        sources["Real chart"] = f"{_describe_origin('chart_7band')}, 24 patches, not flat-fielded"
    studies = {
        title: experiments.chart_study(*data, range(seeds)) for title, data in charts.items()
    }
    yield _render_tag("h3", "Table 4. Four operators on a chart")
    yield _render_tag(
        "p",
        "Mean absolute errors, trained on the even patches and tested on the odd ones, first "
        "averaged and then pixel by pixel. The paper used the CRISATEL chart. Its pseudo-code "
        "picks the bootstrap's winner on the test set, so the table has two bootstrap rows, "
        "each of one round. Only the one chosen on a fifth of the training half measures "
        "generalisation.",
    )
    yield from (_render_sources(sources), _render_table(build_chart_table(studies)))
    for title, study in studies.items():
        yield _render_tag("h3", f"Figure 3. Error histograms: {title.lower()}")
        yield _render_tag(
            "p", "The first seed. Each title gives the share of errors beyond the axis."
        )
        yield _render_figures(
            *(operator_histogram(study, method) for method in study["method"].values)
        )


def _render_fidelity_section(seeds: int) -> Iterator[str]:
    yield _render_tag("h2", "Lin: colour fidelity in spectral reconstruction from RGB images")
    yield _render_tag(
        "p",
        "ΔE76 between each pixel and the response of its own reconstruction, as the mean ± the "
        "deviation across images. The paper trained on 100 ICVL scenes and tested on 139 INTEL-TAU "
        "photographs from a Sony IMX135. A regression with γ near 0 returns its input exactly, so "
        "its ΔE is the price of the γ that validation chose.",
    )
    for bench in experiments.benches():
        study = experiments.lin_study(bench, range(seeds))
        yield _render_tag("h3", f"Table 3. Colour fidelity with {bench.sources['Camera']}")
        yield from (_render_sources(bench.sources), _render_table(build_fidelity_table(study)))
        for number, name in enumerate(study["example"].values, 3):
            yield _render_tag("h3", f"Figure {number}. End-of-pipe images and ΔE maps: {name}")
            yield _render_tag(
                "p", "Rendered by a 24³ look-up table, fitted to a plain sRGB rendering."
            )
            yield _render_figures(end_of_pipe_images(study.sel(example=name)))


def _render_credits_section() -> Iterator[str]:
    yield _render_tag("h2", "Downloads")
    yield _render_tag("p", "The command “specrec data” fetches the sets that are absent.")
    rows = {
        item.name: ("present" if item.present else "absent", item.credit, item.terms)
        for item in sr.list_downloads()
    }
    yield _render_table(pd.DataFrame(rows, ["State", "Credit", "Terms"]).T)


def _describe_origin(name: str) -> str:
    downloaded = name in [item.name for item in sr.list_downloads()]
    return f"{name} ({'downloaded' if downloaded else 'built in'})"


def _render_tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def _render_sources(sources: Mapping[str, str]) -> str:
    return "<p>" + "<br>".join(
        f"{_render_tag('b', key)}: {escape(text)}" for key, text in sources.items()
    )


def _render_table(table: pd.DataFrame) -> str:
    return table.to_html(border=0)


def _render_figures(*plots: hv.core.Dimensioned) -> str:
    script, divs = components([hv.render(plot, backend="bokeh") for plot in plots])
    cells = "".join(f"<div>{div}</div>" for div in divs)
    return f'<div class="row">{cells}</div>{script}'
