"""The Camera design page."""

from typing import Any, ClassVar

import panel as pn
import xarray as xr

from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.rendering.view import View
from specrec_dashboard.server.calls import Call
from specrec_dashboard.state import sources
from specrec_dashboard.state.settings import DESIGNED, Snapshot
from specrec_dashboard.widgets.controls import Control, create_button
from specrec_dashboard.widgets.figure_markup import Figure
from specrec_dashboard.widgets.jobs import Job
from specrec_dashboard.widgets.text import Text

_TOLERANCE = 0.25  # a camera is enough if its error exceeds the minimum by at most this fraction
_PAGES_BY_CAMERA_SETTING = {"camera": ["Bootstrap", "Methods"], "light_camera": ["Light"]}


class DesignPage(Page):
    """The error for each count of filters and bits, and filters that suit chosen materials.

    Parameters
    ----------
    settings : shared with other pages, which "Use this design" then gives the camera to. Without
        them, the page shows the camera as code
    only : the figures to show, of "grid", "filters" and "gain"
    values : settings, such as `filters`, `bits`, `noise`, and `training` for the materials

    Examples
    --------
    >>> from specrec_dashboard.pages import DesignPage
    >>> DesignPage(only=["grid"], training="leaves").settings.training
    'leaves'
    """

    slug = "design"
    title = PAGE_TITLES[slug]
    question, answered_by = "How many filters and bits do I need?", "grid"
    main_controls = ("filters", "bits", "noise", "training")
    more_controls = ("held_out", "seed")
    affects_only: ClassVar = {"held_out": ("gain",), "seed": ("filters", "gain")}
    rows: ClassVar = [
        [
            Figure(
                "grid",
                "Held-out RMS error, in thousandths",
                "Fitted on half of the training set, and scored on the other half. Tap a cell. "
                "Drag Noise: the more there is, the sooner extra bits stop helping.",
                input="tap",
            ),
            (
                Figure(
                    "filters",
                    "Filters for your materials",
                    "Centres and widths are optimised on the first half alone. Drag Filters, or "
                    "change the Training set.",
                ),
                Figure(
                    "gain",
                    "What the design wins",
                    "Against equal spacing, in grey. Only the held-out sets count, and materials "
                    "unlike the training set can lose.",
                ),
            ),
        ]
    ]

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        design = _create_design_call(s)
        materials, other_half = sources.create_spectra_calls(s, [s.training], [s.training])
        errors = Call(
            experiments.design_map, materials=materials, held_out=other_half, noise=s.noise
        )
        return [
            {"grid": Drawing(plots.design_grid, errors, filters=s.filters, bits=s.bits)},
            {
                "filters": Drawing(plots.filter_designs, design),
                "gain": Drawing(plots.design_gains, design),
            },
        ]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        errors = results["grid"]["rms"].transpose("filters", "bits").to_series()
        filters, bits = min(errors.index[errors <= (1 + _TOLERANCE) * errors.min()])
        answer = (
            f"For {s.training}, {filters} filters at {bits} bits are enough: the RMS error is "
            f"{_format_error(errors[filters, bits])}"
        )
        if (filters, bits) == (s.filters, s.bits):
            return f"{answer}."
        chosen_error = _format_error(errors[s.filters, s.bits])
        return f"{answer}, against {chosen_error} for {s.filters} filters at {s.bits} bits."

    def list_remarks(self, s: Snapshot) -> list[str]:
        criterion = (
            f"“Enough” is the fewest filters, then the fewest bits, within {_TOLERANCE:.0%} of "
            "the grid's lowest error."
        )
        return [criterion] if "grid" in self.figures else []

    def describe_pending(self, s: Snapshot) -> str:
        return "Moving the filters…"

    def locate_tap(self, result: xr.Dataset, x: float, y: float) -> dict[str, Any]:
        cell = result.sel(filters=x, bits=y, method="nearest")
        return {"filters": int(cell["filters"]), "bits": int(cell["bits"])}

    def create_extra_controls(self) -> list[pn.viewable.Viewable]:
        self._camera_code, self._design_job = Text(style="code", margin=(8, 14)), Job()
        button = create_button("Use this design", self._apply_design, variant="contained")
        self._apply_control = Control(
            button, "Makes it the camera of Bootstrap, Methods and Light."
        )
        self._apply_control.append(self._design_job)
        self.settings.param.watch(self._show_design_usage, [*_PAGES_BY_CAMERA_SETTING, "design"])
        if "filters" not in self.figures:
            return []
        return [self._apply_control if self.shares_settings else self._camera_code]

    def show_status(self, view: View) -> None:
        super().show_status(view)
        self._show_design_usage()

    def _apply_design(self) -> None:
        def set_cameras(design: xr.Dataset) -> None:
            self.settings.param.update(
                design=_format_design(design), **dict.fromkeys(_PAGES_BY_CAMERA_SETTING, DESIGNED)
            )

        s = self.capture_settings()
        self._design_job.start(lambda: s.results[_create_design_call(s)], set_cameras)

    def _show_design_usage(self, *_: Any) -> None:
        if "filters" not in self.drawn:
            self._camera_code.set_text("")
            return self._apply_control.show_error("")
        s, design = self.settings, self.drawn["filters"].result
        centres, widths = _get_optimised_filters(design)
        self._camera_code.set_text(f"sr.Camera.gaussian({centres=}, {widths=})")
        page_titles = [
            page
            for name in _PAGES_BY_CAMERA_SETTING
            if getattr(s, name) == DESIGNED
            for page in _PAGES_BY_CAMERA_SETTING[name]
        ]
        if not (page_titles and s.design):
            return self._apply_control.show_error("")
        which = "This design" if s.design == _format_design(design) else "An earlier design"
        self._apply_control.show_status(f"{which} is in use on: {', '.join(page_titles)}.")


def _format_error(error: float) -> str:
    """Format `error` with two significant digits."""
    return f"{error:#.2g}".removesuffix(".")


def _create_design_call(s: Snapshot) -> Call:
    scored = dict.fromkeys([s.training, *sources.get_held_out_names(s, min_count=0)])
    materials, held_out = sources.create_spectra_calls(s, [s.training], list(scored))
    camera = {"filters": s.filters, "bits": s.bits, "noise": s.noise, "seed": s.seed}
    return Call(experiments.optimise_filters, materials=materials, held_out=held_out, **camera)


def _get_optimised_filters(design: xr.Dataset) -> tuple[list[float], list[float]]:
    return design["centre"].values[-1].tolist(), design["width"].values[-1].tolist()


def _format_design(design: xr.Dataset) -> str:
    return "_".join(
        f"{centre:g}w{width:g}"
        for centre, width in zip(*_get_optimised_filters(design), strict=True)
    )
