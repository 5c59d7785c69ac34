"""The Light and metamers page."""

from pathlib import Path
from typing import Any, ClassVar

import panel as pn
import xarray as xr

import specrec_core as sr
from specrec_core import experiments
from specrec_core.colour.illuminants import compute_illuminant_power
from specrec_dashboard import plots
from specrec_dashboard.pages.catalogue import PAGE_TITLES
from specrec_dashboard.pages.page import Page
from specrec_dashboard.pages.text_formatting import describe_camera
from specrec_dashboard.plots.image_elements import locate_pixel
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.state import sources
from specrec_dashboard.state.settings import GAUSSIAN, Settings, Snapshot
from specrec_dashboard.widgets.figure_markup import Figure
from specrec_dashboard.widgets.uploads import UploadControl

_EXAMPLE_SETTINGS = ("lamp", "light_camera", "bits", "scene", "training", "down", "across")
_CAPTURE_ILLUMINANT = "D65"
_MAX_COARSE_BITS = 5  # up to here, quantisation causes more colour error than most illuminants
_MAX_ERROR_RATIO = 0.95  # of spectra to white balance, for the answer to report a gain


class LightPage(Page):
    """A scene relit from its recovered spectra, and the metamers of one pixel.

    Parameters
    ----------
    settings : shared with other pages. By default, the page has its own
    only : the figures to show, of "relit", "metamers" and "swatches"
    values : settings, such as `lamp`, `light_camera`, `scene`, `bits` and `hide`

    Examples
    --------
    >>> from specrec_dashboard.pages import LightPage
    >>> LightPage(only=["swatches"], lamp="A").settings.lamp
    'A'
    """

    slug = "light"
    title = PAGE_TITLES[slug]
    question, answered_by = "Why recover spectra at all?", "relit"
    main_controls = ("lamp", "light_camera", "filters", "bits", "scene")
    more_controls = ("training", "seed", "down", "across")
    also_watches = ("design",)
    affects_only: ClassVar = {"seed": ("metamers", "swatches")}
    rows: ClassVar = [
        [
            Figure(
                "relit",
                "The scene under a new lamp",
                "{comparison} Tap a pixel for its metamers.",
                input="tap",
                is_picture=True,
            )
        ],
        [
            Figure(
                "metamers",
                "Many spectra, one response",
                "Auto's plausible spectra for the tapped pixel. {filters} leave less room.",
            ),
            Figure(
                "swatches",
                "Their colours under the new lamp",
                "Each column is one of those spectra. They match to the camera, unless too few "
                "bits leave the response uncertain.",
            ),
        ],
    ]

    def plan_stages(self, s: Snapshot) -> list[Stage]:
        (chart,) = sources.create_spectra_calls(s, [s.training])
        scene = Call(sr.load_scene, s.scene, (160, 240))
        lamp, (down, across) = s.uploads["lamp"].get(s.lamp, s.lamp), s.focus

        def create_camera(bits: int) -> Call:
            return sources.create_camera_call(
                s, "light_camera", illuminant=_CAPTURE_ILLUMINANT, bits=bits
            )

        def fit_model(bits: int) -> Call:
            return Call(
                experiments.fit_on_chart, method="auto", camera=create_camera(bits), chart=chart
            )

        def create_stage(model: Call) -> Stage:
            capture = {"model": model, "camera": create_camera(s.bits), "scene": scene}
            reconstruction = Call(experiments.reconstruct, **capture)
            relit = Call(experiments.relighting_study, reconstruction=reconstruction, lamp=lamp)
            metamers = Call(
                experiments.metamer_study,
                **capture,
                lamp=lamp,
                down=down,
                across=across,
                seed=s.seed,
            )
            return {
                "relit": Drawing(plots.relit_scene, relit, focus=s.focus),
                "metamers": Drawing(plots.metamer_spectra, metamers),
                "swatches": Drawing(plots.metamer_swatches, metamers),
            }

        if (model := fit_model(s.bits)) in s.results:
            return [create_stage(model)]
        # Until Auto is fitted for this bit depth, the nearest fit reads the new photograph.
        lowest, highest = Settings.param.bits.bounds
        depths = sorted(range(lowest, highest + 1), key=lambda bits: abs(bits - s.bits))
        nearest = next((call for call in map(fit_model, depths) if call in s.results), None)
        return [create_stage(nearest) if nearest else {}, create_stage(model)]

    def format_answer(self, s: Snapshot, results: dict[str, xr.Dataset]) -> str:
        spectral, balanced = results["relit"]["delta_e"].values.mean(axis=(1, 2))
        if spectral >= _MAX_ERROR_RATIO * balanced:
            verdict = "No real gain"
        else:
            verdict = "For truer colour" if s.lamp == _CAPTURE_ILLUMINANT else "To relight"
        return (
            f"{verdict}: under {s.lamp}, spectra from "
            f"{describe_camera(s, 'light_camera')} miss the colours of the {s.scene} by "
            f"{spectral:.2f} ΔE, and white balance by {balanced:.2f}."
        )

    def list_remarks(self, s: Snapshot) -> list[str]:
        if s.lamp == _CAPTURE_ILLUMINANT:
            return [f"The photograph was taken under {s.lamp} too, so nothing is relit."]
        is_example = all(
            getattr(s, name) == self.settings.defaults[name] for name in _EXAMPLE_SETTINGS
        )
        if not is_example or list(self.figures) == ["relit"]:
            return []
        return [
            "This pixel and this lamp are a chosen example, where the metamers part widely. "
            "Most part less."
        ]

    def get_caption(self, s: Snapshot, key: str) -> str:
        if s.bits <= _MAX_COARSE_BITS:
            comparison = "Drag Bit depth up: with so few bits, rounding spoils both predictions."
        else:
            comparison = "Choose a New lamp: white balance does worst under lamps unlike daylight."
        if s.light_camera == GAUSSIAN:
            filters = "Drag Filters: more of them"
        else:
            filters = "Change the Camera to gaussian: more filters"
        return self.figures[key].caption.format(comparison=comparison, filters=filters)

    def describe_pending(self, s: Snapshot) -> str:
        return "Fitting Auto for this camera…"

    def has_effect(self, s: Snapshot, name: str) -> bool:
        is_gaussian = s.light_camera == GAUSSIAN
        return (name != "filters" or is_gaussian) and super().has_effect(s, name)

    def locate_tap(self, result: xr.Dataset, x: float, y: float) -> dict[str, Any]:
        return locate_pixel(result, x, y)

    def create_extra_controls(self) -> list[pn.viewable.Viewable]:
        def read_illuminant(paths: list[Path]) -> tuple[str, Given]:
            lamp = sr.read_illuminant(paths[0])  # as measured: a coarser grid would blur its lines
            compute_illuminant_power(lamp, sr.VISIBLE.astype(float))  # validates its range
            return paths[0].stem, Given(lamp, f"sr.read_illuminant({paths[0].name!r})")

        def select_illuminant(upload: tuple[str, Given]) -> None:
            self.settings.lamp = self.settings.add_upload("lamp", *upload)

        return [
            UploadControl(
                "Your own lamp",
                "A file with one spectrum, 400–700 nm.",
                read_illuminant,
                select_illuminant,
            )
        ]
