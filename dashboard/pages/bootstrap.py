"""The Bootstrap page."""

from dataclasses import replace
from typing import Any, ClassVar

import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.text_formatting import describe_camera, describe_splits
from specrec_dashboard.rendering.drawing import Drawing, RenderedFigure, Stage
from specrec_dashboard.rendering.view import View
from specrec_dashboard.server.calls import Call
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.state import sources
from specrec_dashboard.state.settings import GAUSSIAN, PSEUDOINVERSE, SettingError, Snapshot
from specrec_dashboard.widgets.camera_notice import create_camera_notice
from specrec_dashboard.widgets.figure_markup import Figure
from specrec_dashboard.widgets.jobs import describe_error

SEED_COUNT = 8
CUSTOM_METHOD_SEED_COUNT = 3  # its resamples are fitted one by one
MIN_GAIN = 2  # per cent; less is within what another seed would change
_LARGE_GAMMA = 1  # from here, the penalty can cost more colour than quantisation does


class BootstrapPage(Page):
    """Ribés and Schmitt's bootstrap, live: does resampling make a reconstruction generalise?

    Parameters
    ----------
    settings : shared with other pages. By default, the page has its own
    only : the figures to show, of "plateaus", "estimates", "maps", "gains" and "survivors"
    method : is resampled in place of the pseudo-inverse. A registered name, a `Method`, or
        anything with `fit(X, Y)` and `predict(X)`
    values : settings, such as `filters`, `bits`, `iterations`, `gamma` and `hide`

    Examples
    --------
    >>> from specrec_dashboard.pages import BootstrapPage
    >>> BootstrapPage(only=["estimates"], filters=5).settings.filters
    5
    """

    slug = "bootstrap"
    title = PAGE_TITLES[slug]
    question, answered_by = "Does resampling make a reconstruction generalise?", "plateaus"
    main_controls = ("filters", "bits", "iterations", "gamma", "resampled")
    more_controls = (
        *("rounds", "seed", "training", "selection", "held_out"),
        *("camera", "noise", "metric", "scene", "examples"),
    )
    also_watches, method_setting = ("design",), "resampled"
    affects_only: ClassVar = {
        "held_out": ("plateaus", "estimates", "gains"),
        "metric": ("plateaus", "gains"),
        "scene": ("maps",),
        "examples": ("estimates",),
    }
    rows: ClassVar = [
        [
            Figure(
                "plateaus",
                "Error by round",
                "Drag Iterations: more of them favour the selection set. {training} Bands span "
                "the seeds; ◆ is one fit on training and selection pooled.",
            ),
            Figure(
                "estimates",
                "Three held-out spectra",
                "True curves, and their estimates before and after the bootstrap. "
                "Drag Filters: too few cannot follow the steep edges.",
            ),
        ],
        [
            Figure(
                "maps",
                "Colour accuracy under D65",
                "A scene, and maps of its colour error. {cost} more colour than the "
                "bootstrap wins.",
                is_picture=True,
            )
        ],
        [
            Figure(
                "gains",
                "Gain where the error levels off",
                "Bars are this seed, lines span all seeds, and ◆ is the pooled fit. Only held-out "
                "sets count as generalisation.",
            ),
            Figure(
                "survivors",
                "Which patches survive",
                "Each row resamples the round before it, so a patch that drops out never returns.",
            ),
        ],
    ]

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        camera, roles = sources.create_chart_camera_call(s), ("training", "selection", "held_out")
        sets = sources.create_spectra_calls(
            s, [s.training], [s.selection], sources.get_held_out_names(s)
        )
        is_custom = s.resampled != PSEUDOINVERSE
        method = {"method": sources.resolve_method(s, s.resampled)} if is_custom else {}
        examples = Call(experiments.example_patches, spectra=sets[-1], seed=s.examples)
        scene = Call(experiments.scene_colours, scene=Call(sr.load_scene, s.scene, (192, 288)))

        def create_study(rounds: int, seeds: int = 1) -> Call:
            return Call(
                experiments.bootstrap_study,
                camera=camera,
                **dict(zip(roles, sets, strict=True)),
                iterations=s.iterations,
                rounds=rounds,
                seeds=tuple(range(s.seed, s.seed + seeds)),
                **(method or {"gamma": s.gamma}),
            )

        def create_first_stage(study: Call) -> Stage:
            fitted = {"study": study, "camera": camera, **method}
            spectra = Call(experiments.bootstrap_spectra, **fitted, spectra=examples)
            maps = Call(experiments.bootstrap_maps, **fitted, scene=scene)
            return {
                "plateaus": Drawing(plots.plateaus, study, metric=s.metric),
                "estimates": Drawing(plots.estimated_spectra, spectra),
                "maps": Drawing(plots.accuracy_maps, maps),
            }

        one_seed = create_study(s.rounds)
        spread = create_study(s.rounds, CUSTOM_METHOD_SEED_COUNT if is_custom else SEED_COUNT)
        rest = {
            "plateaus": Drawing(plots.plateaus, spread, metric=s.metric),
            "gains": Drawing(plots.gains, spread, metric=s.metric),
            "survivors": Drawing(plots.survivors, one_seed),
        }
        first_round = [create_first_stage(create_study(1))] if is_custom else []
        if not (is_custom or PROCESS.is_warm):  # the maps need kernels too
            first_round = [{"plateaus": create_first_stage(one_seed)["plateaus"]}]
        return [*first_round, create_first_stage(one_seed), rest]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        study = results["plateaus"]
        if study.sizes["round"] <= s.rounds:
            return f"So far, only the first of {s.rounds} rounds is in."
        is_held_out = study["role"].values == "held out"
        errors = study["mse"].values[0][:, is_held_out] ** (0.5 if s.metric == "RMS" else 1)
        gains = sr.improvement(errors[0], errors[study["stop"].values[0]])
        names = [name.removesuffix(" (held out)") for name in study["dataset"].values[is_held_out]]
        best, worst = names[gains.argmax()], names[gains.argmin()]
        case = f"with {describe_camera(s)} and {s.training} as the chart"
        if gains.max() < MIN_GAIN:
            return f"No: {case}, no held-out set gains even {MIN_GAIN}%."
        if gains.min() >= MIN_GAIN:
            return f"Yes: {case}, it helps {'every held-out set' if len(names) > 1 else best}."
        other = "harms" if gains.min() <= -MIN_GAIN else "not"
        return f"Partly: {case}, it helps {best} but {other} {worst}."

    def list_remarks(self, s: Snapshot) -> list[str]:
        return describe_splits(s.training, s.selection, *s.held_out)

    def get_caption(self, s: Snapshot, key: str) -> str:
        is_pseudoinverse = s.resampled == PSEUDOINVERSE
        # Without a penalty, round 0 is the least-squares optimum for the training set.
        is_optimal = is_pseudoinverse and s.gamma == 0
        is_overpenalised = is_pseudoinverse and s.gamma >= _LARGE_GAMMA
        return self.figures[key].caption.format(
            training=f"The training set {'only loses' if is_optimal else 'may lose'}.",
            cost="Drag γ: a large penalty costs"
            if is_overpenalised
            else "Drag Bit depth: 4 bits cost",
        )

    def describe_pending(self, s: Snapshot) -> str:
        return "Repeating over seeds…" if s.resampled == PSEUDOINVERSE else "Resampling…"

    def has_effect(self, s: Snapshot, name: str) -> bool:
        conditions = {"filters": s.camera == GAUSSIAN, "gamma": s.resampled == PSEUDOINVERSE}
        return conditions.get(name, True) and super().has_effect(s, name)

    def show_status(self, view: View) -> None:
        s = self.loop.requested
        if view.error and s.resampled != PSEUDOINVERSE and not isinstance(view.error, SettingError):
            message = f"Resampling {sources.get_method_title(s.resampled)}: "
            error = SettingError("resampled", message + describe_error(view.error))
            error.__cause__ = view.error
            view = replace(view, error=error)
        super().show_status(view)

    def create_extra_controls(self) -> list[Any]:
        return [create_camera_notice(self.settings)]

    def convert_dataset(self, figure: RenderedFigure) -> xr.Dataset:
        study = figure.result
        if figure.call.kwargs.get("metric") != "RMS":
            return study
        rms = study["mse"] ** 0.5
        at_stop = rms.isel(round=study["stop"]).drop_vars("round")
        gain = at_stop.copy(data=sr.improvement(rms.values[:, 0], at_stop.values))
        return study.drop_vars("mse").assign(rms=rms, pooled=study["pooled"] ** 0.5, gain=gain)
