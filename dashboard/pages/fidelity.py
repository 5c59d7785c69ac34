"""The Colour fidelity page."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import panel as pn
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.calibration.previews import check_preview_size
from specrec_core.datasets.catalogue import DEFAULT_CAMERA
from specrec_core.experiments.fidelity import validate_colour_matrix, validate_white_point
from specrec_core.methods.networks.hscnn import has_pytorch
from specrec_core.methods.ridge import RidgeMethod
from specrec_dashboard import plots
from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.plots.image_elements import locate_pixel
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.rendering.view import View
from specrec_dashboard.runtime.child_process import run_in_child_process
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.server.scheduler import Priority
from specrec_dashboard.state import sources
from specrec_dashboard.state.settings import NO_METHOD, SettingError, Settings, Snapshot
from specrec_dashboard.widgets.controls import Control, bind_visibility, create_button
from specrec_dashboard.widgets.figure_markup import Figure
from specrec_dashboard.widgets.jobs import Job
from specrec_dashboard.widgets.uploads import UploadControl

_SCENES = {
    "scenes": Call(sr.training_scenes, count=16, seed=0),
    "validation": Call(sr.training_scenes, count=8, seed=1, shape=(32, 32)),
}
_STRIDE = 4  # a quick fit learns from every fourth pixel, down and across
_MAX_IMAGE_SIDE = 512
_NEGLIGIBLE_DELTA_E = 0.005  # in ΔE; it is printed as 0.00


@dataclass(frozen=True)
class _ModelGroup:
    """Fitted methods that are computed together. Only those with a `gamma` follow that slider."""

    models: tuple[Any, ...]
    gamma: float | None = None
    name: str = ""  # of a single method

    def create_study(self, experiment: Callable, **arguments: Any) -> Call:
        arguments |= {} if self.gamma is None else {"gamma": self.gamma}
        call = Call(experiment, models=self.models, **arguments)
        return Call(experiments.rename_method, study=call, name=self.name) if self.name else call


class FidelityPage(Page):
    """Lin's colour fidelity, live: does an accurate spectrum give back its own colour?

    Parameters
    ----------
    settings : shared with other pages. By default, the page has its own
    only : the figures to show, of "images", "loop" and "tradeoff"
    method : is shown beside Lin's five. A registered name, a `Method`, or anything with
        `fit(X, Y)` and `predict(X)`. By default, the one that was registered last
    values : settings, such as `ridge` (γ), `exposure`, `exact`, `image` and `hide`

    Examples
    --------
    >>> from specrec_dashboard.pages import FidelityPage
    >>> FidelityPage(only=["loop"], image="garden", anchors=4).settings.image
    'garden'
    """

    slug = "fidelity"
    title = PAGE_TITLES[slug]
    question, answered_by = "Does an accurate spectrum give back the colour it came from?", "images"
    main_controls = ("ridge", "exposure", "zoom", "exact", "compared", "image")
    more_controls = ("rgb_camera", "anchors", "neighbours", "down", "across", "white", "matrix")
    method_setting = "compared"
    affects_only: ClassVar = {"zoom": ("images",)} | dict.fromkeys(
        ("exposure", "exact", "image", "down", "across", "white", "matrix"), ("images", "loop")
    )
    rows: ClassVar = [
        [
            Figure(
                "images",
                "Each method's image above its colour error",
                "LR, PR6, RPR6 and A+ are linear, polynomial, root-polynomial and local "
                "regressions. {errors} Tap a pixel. Drag Zoom to close in. Built-in photographs "
                "are sRGB mapped into camera space.",
                input="tap",
                is_picture=True,
            )
        ],
        [
            Figure(
                "loop",
                "One pixel, there and back",
                "Its RGB becomes a spectrum, and the spectrum RGB again. The spectra can differ "
                "even where the colours agree.",
            ),
            Figure(
                "tradeoff",
                "The price of γ",
                "On synthetic validation scenes, without exact colour. Drag γ: a larger one means "
                "worse colour for Lin's regressions. A dot shows once its ΔE passes 0.0001.",
            ),
        ],
    ]

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        camera = sources.create_camera_call(s, "rgb_camera")
        image = sources.create_image_call(s, camera)
        colours = _parse_white_and_matrix(s) if s.image in s.uploads["image"] else {}
        photograph = Call(experiments.raw_photograph, image=image, camera=camera, **colours)
        rendering = Call(experiments.fit_rendering, photograph=photograph)
        scene: dict[str, Any] = {"photograph": photograph, "camera": camera, "rendering": rendering}
        scene |= {"exposure": s.exposure, "exact": s.exact}
        pixel = dict(zip(("down", "across"), s.focus, strict=True))

        regressions = tuple(
            _fit_model(method, camera)
            for method in (
                Call(sr.Pseudoinverse, gamma="auto"),
                Call(sr.Polynomial, degree=6),
                Call(sr.RootPolynomial, degree=6),
            )
        )
        aplus = _fit_aplus(s, camera)
        network = _get_network(s, camera)
        custom = [] if self.find_method_errors(s) else _fit_custom_method(s, camera)
        groups = [_ModelGroup(regressions, s.ridge), _ModelGroup((aplus,), s.ridge)]
        groups += [_ModelGroup((network,), name="HSCNN-R")] * bool(network) + custom

        def create_stage(groups: list[_ModelGroup], count: int) -> Stage:
            def join_studies(experiment: Callable, **view: Any) -> Call:
                parts = tuple(
                    group.create_study(experiment, **scene, **view) for group in groups[:count]
                )
                return Call(experiments.join_methods, studies=parts)

            missing = [f"{group.name} …" for group in groups[count:]]
            missing += [] if network else ["HSCNN-R: not trained"]
            view = {"focus": s.focus, "zoom": s.zoom, "missing": tuple(missing)}
            return {
                "images": Drawing(
                    plots.fidelity_maps, join_studies(experiments.fidelity_study), **view
                ),
                "loop": Drawing(
                    plots.colour_loop, join_studies(experiments.fidelity_loop, **pixel)
                ),
            }

        validation = {"camera": camera, "scenes": _SCENES["validation"]}
        swept = [
            _ModelGroup(regressions),
            _ModelGroup((aplus,)),
            *(replace(group, gamma=None) for group in custom),
        ]
        sweeps = tuple(
            group.create_study(experiments.gamma_tradeoff, **validation) for group in swept
        )
        sweep = Call(experiments.join_methods, studies=sweeps)
        tradeoff = {"tradeoff": Drawing(plots.price_of_gamma, sweep, gamma=s.ridge)}

        maps = [group.create_study(experiments.fidelity_study, **scene) for group in groups]
        counts = range(sources.count_cached(s, maps, min_count=2), len(maps) + 1)
        stages = [*(create_stage(groups, count) for count in counts), tradeoff]
        if aplus in s.results:
            return stages
        # A subsampled fit is shown first: its neighbours and γ shrink with the number of pixels.
        small = Call(sr.APlus, anchors=s.anchors, neighbours=s.neighbours // _STRIDE**2, gamma=0.0)
        rough = _ModelGroup(
            (_fit_model(small, camera, step=_STRIDE),),
            s.ridge / _STRIDE**2,
        )
        return [create_stage([groups[0], rough, *groups[2:]], counts[0]), *stages]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        study = results["images"]
        means, case = study["mean"].values, f"with the {s.rgb_camera}"
        if np.isnan(means).all():
            return f"{s.image} has no pixel with a colour to give back."
        worst = np.nanargmax(means)
        if means[worst] < _NEGLIGIBLE_DELTA_E:
            return f"Here, yes: {case}, every method shown gives back the colours of {s.image}."
        return (
            f"Not by itself: {case}, {study['method'].values[worst]} shifts the colours of "
            f"{s.image} by {means[worst]:.2f} ΔE on average."
        )

    def get_caption(self, s: Snapshot, key: str) -> str:
        if s.exact:
            errors = "Exact colour removes every method's error, whatever γ is."
        elif _get_network(s, sources.create_camera_call(s, "rgb_camera")):
            errors = "Drag γ: at 0 their errors vanish, but not the network's."
        else:
            errors = "Drag γ: at 0 their errors vanish, for any camera."
        return self.figures[key].caption.format(errors=errors)

    def describe_pending(self, s: Snapshot) -> str:
        is_fitted = _fit_aplus(s, sources.create_camera_call(s, "rgb_camera")) in s.results
        return "Filling in…" if is_fitted else "A+ is a rough fit so far…"

    def has_effect(self, s: Snapshot, name: str) -> bool:
        is_uploaded = s.image in s.uploads["image"]
        return (is_uploaded or name not in ("white", "matrix")) and super().has_effect(s, name)

    def locate_tap(self, result: xr.Dataset, x: float, y: float) -> dict[str, Any]:
        return locate_pixel(result, x, y)

    def create_extra_controls(self) -> list[pn.viewable.Viewable]:
        def on_result(upload: tuple[str, Given]) -> None:
            self.settings.image = self.settings.add_upload("image", *upload)

        help = "Any JPEG, or raw from the camera under More settings."
        upload = UploadControl("Use your own photograph", help, _read_photograph, on_result)
        bind_visibility(self.settings, "image", upload)
        self._training = Job()
        train = create_button("Train a network", self._start_training)
        self._training_control = Control(train, "For this camera. It takes about a minute.")
        self._training_control.append(self._training)
        self._training_control.visible = False
        return (
            [upload, self._training_control]
            if self.has_effect(self.capture_settings(), "image")
            else []
        )

    def find_method_errors(self, s: Snapshot) -> dict[str, Exception]:
        if s.compared == NO_METHOD:
            return {}
        try:
            (group,) = _fit_custom_method(s, sources.create_camera_call(s, "rgb_camera"))
        except Exception as error:  # from the method's factory
            return {sources.get_method_title(s.compared): error}
        failure = s.results.find_dependent_error(group.models[0])
        return {group.name: failure} if failure else {}

    def show_status(self, view: View) -> None:
        super().show_status(view)
        s = self.loop.requested
        self._training_control.visible = not _get_network(
            s, sources.create_camera_call(s, "rgb_camera")
        )

    def _start_training(self) -> None:
        if not has_pytorch():
            return self._training_control.show_error(
                "Training needs PyTorch: install specrec's train extra."
            )
        camera = sources.create_camera_call(self.capture_settings(), "rgb_camera")
        call = _fit_model(Call(sr.HSCNNR, camera=camera, stops=1.0), camera)

        def train() -> sr.Method:
            return run_in_child_process(
                partial(call.function, **self.settings.results.resolve_kwargs(call))
            )

        def on_result(network: sr.Method) -> None:
            self.settings.uploads["network"][camera] = Given(network, call)
            self.loop.request_view()

        self._training.start(train, on_result, priority=Priority.LONG)


def _fit_aplus(s: Snapshot, camera: Call) -> Call:
    return _fit_model(Call(sr.APlus, anchors=s.anchors, neighbours=s.neighbours), camera)


def _get_network(s: Snapshot, camera: Call) -> Call | Given | None:
    if s.rgb_camera == DEFAULT_CAMERA:
        return Call(sr.pretrained_network, camera=camera)
    return s.uploads["network"].get(camera)


def _fit_custom_method(s: Snapshot, camera: Call) -> list[_ModelGroup]:
    if s.compared == NO_METHOD:
        return []
    name, entry = sources.resolve_method(s, s.compared), sr.METHODS.get(s.compared)
    method = Call(sr.make_method, name=name, channels=3, camera=camera)
    unfitted, title = s.results[method], sources.get_method_title(s.compared)
    if isinstance(unfitted, RidgeMethod):
        return [_ModelGroup((_fit_model(method, camera),), s.ridge, title)]
    # Many estimators need memory or time in the square of the number of samples.
    needs_images = unfitted.spatial or (entry and entry.takes == "images")
    return [
        _ModelGroup(
            (_fit_model(method, camera, step=1 if needs_images else _STRIDE),),
            name=title,
        )
    ]


def _fit_model(method: Call, camera: Call, **options: Any) -> Call:
    return Call(experiments.fit_on_scenes, method=method, camera=camera, **_SCENES, **options)


def _read_photograph(paths: list[Path]) -> tuple[str, Given]:
    image = sr.read_image(paths[0], lazy=True)
    if (channels := image.sizes["channel"]) not in (1, 3):
        raise ValueError(f"This page takes a colour or a grey photograph, not {channels} channels.")
    check_preview_size(image, _MAX_IMAGE_SIDE)
    step = -(-max(image.shape) // _MAX_IMAGE_SIDE)
    image = image.thin(y=step, x=step).compute()
    if not (image > 0).any():
        raise ValueError(f"{paths[0].name} is all black, so it has no colour to give back.")
    code = f"sr.read_image({paths[0].name!r}).thin(y={step}, x={step})"
    return paths[0].stem, Given(image, code)


def _parse_white_and_matrix(settings: Snapshot) -> dict[str, tuple[float, ...]]:
    values = {}
    for name, count, check in (
        ("white", 3, validate_white_point),
        ("matrix", 9, validate_colour_matrix),
    ):
        if not (tokens := re.findall(r"[^\s,;\[\]()]+", getattr(settings, name))):
            continue
        try:
            values[name] = tuple(np.array(tokens, dtype=float).reshape(count).tolist())
        except ValueError:
            message = f"{Settings.param[name].label} needs {count} numbers, with decimal points"
            message += f"; got {getattr(settings, name)!r}."
            raise SettingError(name, message) from None
        try:
            check(values[name])
        except ValueError as error:
            raise SettingError(name, str(error)) from None
    return values
