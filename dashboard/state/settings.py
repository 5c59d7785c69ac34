"""One visitor's settings. Each has a closed set of values, so a link requests bounded work."""

from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import param

import specrec_core as sr
from specrec_core import experiments
from specrec_core.datasets.cache import get_download_urls, is_downloaded
from specrec_core.datasets.catalogue import DEFAULT_CAMERA
from specrec_core.datasets.photographs import PHOTOGRAPHS
from specrec_core.datasets.scenes import SCENES
from specrec_core.methods.registry import BUILT_IN_METHODS
from specrec_core.methods.ridge import GAMMA_GRID
from specrec_dashboard.server.calls import Given
from specrec_dashboard.server.process import PROCESS
from specrec_dashboard.server.result_cache import ResultCache

GAUSSIAN, DESIGNED = "gaussian", "designed"
PSEUDOINVERSE, NO_METHOD = "pseudoinverse", "none"
INTEL_TAU_CAMERA = "sony_imx135"
MAX_UPLOADS = 12

_GAMMAS = {"0": 0.0} | {f"{gamma:g}".replace("e-0", "e-"): gamma for gamma in GAMMA_GRID}
_SETTINGS_BY_UPLOAD_KIND = {
    "spectra": ("training", "selection", "held_out"),
    "camera": ("camera", "rgb_camera", "light_camera"),
    "lamp": ("lamp",),
    "image": ("image",),
    "method": ("method", "resampled", "compared"),
}
# These settings share a label with a setting of another page.
_LABEL_SUFFIXES = {
    "ridge": " (Colour fidelity)",
    "rgb_camera": " (Colour fidelity)",
    "light_camera": " (Light)",
    "resampled": " (Bootstrap)",
}


class SettingError(ValueError):
    """An error that is resolved by changing `setting`."""

    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting


class Snapshot(SimpleNamespace):
    """The values of Settings at one moment, with its `uploads`, `results` and `methods`."""

    @property
    def focus(self) -> tuple[float, float]:
        """The tapped pixel, as fractions of an image's height and width."""
        return self.down / 1000, self.across / 1000


class SliderSelector(param.Selector):
    """A choice among ordered values, shown as a slider."""


def _create_slider(
    values: list, default: Any, label: str, doc: str, label_format: str = "{:g}"
) -> SliderSelector:
    return SliderSelector(
        objects={label_format.format(v): v for v in values}, default=default, label=label, doc=doc
    )


def _create_selector(objects: Any, label: str, doc: str, default: Any = None) -> param.Selector:
    options = objects if isinstance(objects, dict) else list(objects)
    chosen = {} if default is None else {"default": default}
    return param.Selector(objects=options, label=label, doc=doc, **chosen)


class Settings(param.Parameterized):
    """The state of the pages. Pages that are given the same one move together.

    Parameters
    ----------
    values : any settings, by the names that a link uses. `Settings.param` lists them all, and
        each one's `doc` is its line of help

    Examples
    --------
    >>> from specrec_dashboard.pages import Settings
    >>> settings = Settings(filters=5)
    >>> settings.bits = 8
    >>> settings.filters, settings.param.bits.bounds
    (5, (4, 16))
    """

    filters = param.Integer(
        7, bounds=(3, 16), label="Filters", doc="Gaussian filters across 400–700 nm."
    )
    bits = param.Integer(
        12, bounds=(4, 16), label="Bit depth", doc="Responses are rounded to this many bits."
    )
    iterations = _create_slider(
        [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000],
        100,
        "Iterations",
        "Resamples tried in each round.",
    )
    gamma = SliderSelector(
        objects=_GAMMAS, default=0.0, label="γ", doc="Ridge penalty. The paper has none."
    )
    resampled = _create_selector([PSEUDOINVERSE], "Method", "What is fitted to each resample.")
    rounds = param.Integer(
        20, bounds=(1, 30), label="Rounds", doc="Each round resamples the last winner."
    )
    seed = param.Integer(0, bounds=(0, 99), label="Seed", doc="Picks the random draws.")
    noise = _create_slider(
        [0.0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05],
        0.0,
        "Noise",
        "Shot noise on a white patch.",
        "{:.1%}",
    )
    metric = _create_selector(["RMS", "MSE"], "Error", "The paper's “RMS” figures are MSE.")
    examples = param.Integer(
        0, bounds=(0, 30), label="Examples", doc="Shows three other held-out patches."
    )

    training = _create_selector(["aces190"], "Training set", "The chart that is fitted.")
    selection = _create_selector(["cie99"], "Selection set", "Picks each round's winner.")
    held_out = param.ListSelector(
        objects=[],
        check_on_set=True,
        label="Held-out sets",
        doc="Only scored: the test of generalisation.",
    )
    camera = _create_selector([GAUSSIAN], "Camera", "Only gaussian follows the Filters slider.")
    design = param.String("", regex=r"^([4-7]\d\d(\.\d)?w[1-9]\d{1,2}(\.\d)?(_|$)){0,16}$")
    scene = _create_selector(SCENES, "Scene", "Synthetic, made from measured spectra.")

    ridge = SliderSelector(
        objects=_GAMMAS, default=0.1, label="γ", doc="Ridge penalty of LR, PR6, RPR6 and A+."
    )
    exposure = _create_slider(
        [0.25, 0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0],
        1.0,
        "Exposure",
        "Scales the responses and their white.",
        "×{:g}",
    )
    exact = param.Boolean(
        False, label="Exact colour", doc="Makes each estimate return its response."
    )
    image = _create_selector(PHOTOGRAPHS, "Image", "garden and marbles are synthetic.")
    compared = _create_selector([NO_METHOD], "Your method", "It is shown beside Lin's five.")
    rgb_camera = _create_selector([DEFAULT_CAMERA], "Camera", "Its sensitivities, under D65.")
    zoom = _create_slider(
        [1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0], 1.0, "Zoom", "Closes in on the tapped pixel.", "×{:g}"
    )
    down = param.Integer(
        403, bounds=(0, 999), label="Pixel, down", doc="In thousandths of the height."
    )
    across = param.Integer(
        912, bounds=(0, 999), label="Pixel, across", doc="In thousandths of the width."
    )
    anchors = _create_slider(
        [1, 4, 16, 64, 256, 1024], 256, "A+ anchors", "Colours that each get a linear map."
    )
    neighbours = _create_slider(
        [128, 512, 2048, 8192, 65536], 8192, "A+ neighbours", "Training pixels for each anchor."
    )
    white = param.String(
        "", regex="^.{0,80}$", label="White point", doc="Its R G B, with 1 as full scale. Optional."
    )
    matrix = param.String(
        "", regex="^.{0,200}$", label="Colour matrix", doc="Nine numbers, row by row. Optional."
    )

    method = _create_selector(["auto"], "Method", "Only Auto gives uncertainty.")
    lamp = _create_selector(
        sr.list_illuminants(),
        "New lamp",
        "FL is fluorescent, HP sodium and A tungsten.",
        "HP1",
    )
    light_camera = _create_selector(
        [DEFAULT_CAMERA], "Camera", "It takes the photograph under D65."
    )

    view: param.Selector = param.Selector(
        objects={"Colour": "colour", "One band": "band", "Unfamiliar": "doubts"}
    )
    band = param.Number(550.0, bounds=(1, 20_000))
    points = param.String("", regex="^.{0,200}$")

    hide = param.ListSelector(
        [],
        objects=[],
        check_on_set=True,
        label="Hidden controls",
        doc="They stay hidden for whoever opens this link.",
    )

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self.uploads: dict[str, dict[Any, Given]] = {kind: {} for kind in _SETTINGS_BY_UPLOAD_KIND}
        self.uploads["network"] = {}  # those that the visitor has trained, by camera
        self.results = ResultCache(megabytes=300, shared=PROCESS.results)
        self.refresh_choices()
        self.held_out = [
            name
            for name in ("munsell", "leaves", "colorchecker24")
            if name in self.param.held_out.objects
        ]
        self.compared = [NO_METHOD, *_list_registered_methods()][-1]
        self.param.hide.objects = {
            f"{self.param[name].label}{_LABEL_SUFFIXES.get(name, '')}": name
            for name in self.param
            if self.param[name].doc and name not in ("name", "hide")
        } | {"More settings": "more", "The pages' tabs": "pages"}
        self.defaults = {
            name: value for name, value in self.param.values().items() if name != "name"
        }
        self.param.watch(self._reset_colour_settings, ["image", "white", "matrix"])
        self.param.update(**values)

    def add_upload(self, kind: str, name: str, given: Given) -> str:
        """Make a visitor's own data a choice on their pages.

        Parameters
        ----------
        kind : "spectra" (patch, wavelength) or "camera" (a Camera), both on `VISIBLE`, or "lamp"
            (wavelength), "image" (y, x, channel) or "method"
        name : using it again replaces the data
        given : the data, with the code that reads it

        Returns
        -------
        str
            Its name among the choices.

        Examples
        --------
        >>> import specrec_core as sr
        >>> from specrec_dashboard.state.settings import Given
        >>> from specrec_dashboard.pages import Settings
        >>> Settings().add_upload("lamp", "desk", Given(sr.load_illuminant("A"), "..."))
        'desk (yours)'
        """
        title, uploaded = f"{name} (yours)", self.uploads[kind]
        if title not in uploaded and len(uploaded) >= MAX_UPLOADS:
            raise ValueError(f"Cannot add {name}: at most {MAX_UPLOADS} {kind} files are kept.")
        uploaded[title] = given
        self.refresh_choices()
        self.param.trigger(
            *_SETTINGS_BY_UPLOAD_KIND[kind]
        )  # the name may be chosen already, with older content
        return title

    def remove_upload(self, kind: str, name: str) -> None:
        """Undo `add_upload`. A setting that had chosen the data goes back to its default.

        Parameters
        ----------
        kind, name : as they were given to `add_upload`. An unknown name is ignored
        """
        if (title := f"{name} (yours)") not in self.uploads[kind]:
            return
        for setting in _SETTINGS_BY_UPLOAD_KIND[kind]:
            chosen = getattr(self, setting)
            if title in (chosen if isinstance(chosen, list) else [chosen]):
                others = isinstance(chosen, list) and [item for item in chosen if item != title]
                setattr(self, setting, others or self.defaults[setting])
        self.results.discard_dependents(self.uploads[kind].pop(title))
        self.refresh_choices()

    def choose_method(self, setting: str, method: Any) -> None:
        """Set one of the settings that name a method, to a name or to the method itself.

        Parameters
        ----------
        setting : "method" (Methods), "resampled" (Bootstrap) or "compared" (Colour fidelity)
        method : a name in `sr.METHODS`, a `Method`, or anything with `fit(X, Y)` and `predict(X)`

        Examples
        --------
        >>> import specrec_core as sr
        >>> from specrec_dashboard.pages import Settings
        >>> settings = Settings()
        >>> settings.choose_method("resampled", sr.Polynomial(2))
        >>> settings.resampled
        'PR2 (yours)'
        """
        self.refresh_choices()
        if not isinstance(method, str):
            uploaded = sr.make_method(deepcopy(method() if isinstance(method, type) else method), 3)
            method = self.add_upload(
                "method", uploaded.label, Given(uploaded, f"...  # your {uploaded.label}")
            )
        elif method not in self.param[setting].objects:
            if method not in experiments.chart_methods():
                raise ValueError(
                    f"This page has no method {method!r}. Register it with sr.register_method, "
                    f"or choose from {', '.join(experiments.chart_methods())}."
                )
            method = self.add_upload("method", method, Given(method, repr(method)))
        setattr(self, setting, method)

    def refresh_choices(self) -> None:
        """Update each selector with the built-in, registered, downloaded and uploaded items."""
        sets = [*sr.list_reflectances(), *self.uploads["spectra"]]
        uploaded = self.uploads["camera"]
        measured = [*sr.list_cameras(), *uploaded]
        rgb = [
            name
            for name in measured
            if name not in uploaded or len(uploaded[name].value.channels) == 3
        ]
        for name, options in {
            **dict.fromkeys(_SETTINGS_BY_UPLOAD_KIND["spectra"], sets),
            "camera": [GAUSSIAN, DESIGNED, *measured],
            "light_camera": [*measured, GAUSSIAN, DESIGNED],
            "rgb_camera": rgb,
            "lamp": [*sr.list_illuminants(), *self.uploads["lamp"]],
            "image": [
                *PHOTOGRAPHS,
                *SCENES,
                *_list_intel_tau_photographs(),
                *self.uploads["image"],
            ],
        }.items():
            self.param[name].objects = list(options)
        chart_method_names = experiments.chart_methods()
        for name, methods in {
            "method": chart_method_names,
            "resampled": [
                PSEUDOINVERSE,
                *(item for item in _list_registered_methods() if item in chart_method_names),
            ],
            "compared": [NO_METHOD, *_list_registered_methods()],
        }.items():
            self.param[name].objects = {
                sr.METHODS[item].title if item in sr.METHODS else item: item
                for item in (*methods, *self.uploads["method"])
            }

    @param.depends("image", watch=True)
    def _select_intel_tau_camera(self) -> None:
        if self.image in _list_intel_tau_photographs() and INTEL_TAU_CAMERA in sr.list_cameras():
            self.rgb_camera = INTEL_TAU_CAMERA

    def _reset_colour_settings(self, *events: param.parameterized.Event) -> None:
        if [event.name for event in events] == ["image"]:
            self.param.update(white="", matrix="")

    def tap(self, place: tuple[float, float] | None) -> None:
        """Choose the pixel at `place`, in fractions of an image's height and width, unless None."""
        if place is not None:
            self.param.update(down=int(1000 * place[0]), across=int(1000 * place[1]))

    def capture_snapshot(self, **extra: Any) -> Snapshot:
        """Return the current values, which later changes do not affect."""
        values = {name: getattr(self, name) for name in self.defaults}
        uploads = {kind: dict(givens) for kind, givens in self.uploads.items()}
        methods = {
            name: list(self.param[name].objects) for name in _SETTINGS_BY_UPLOAD_KIND["method"]
        }
        return Snapshot(**values, **extra, uploads=uploads, results=self.results, methods=methods)

    def clone(self) -> Settings:
        """Return independent settings with the same values, uploads and result cache."""
        clone = Settings()
        clone.uploads = {kind: dict(givens) for kind, givens in self.uploads.items()}
        clone.results = self.results
        clone.refresh_choices()
        for _ in range(2):  # one setting may reset another, as an image does its white point
            clone.param.update(**{name: getattr(self, name) for name in self.defaults})
        return clone


def _list_registered_methods() -> list[str]:
    return [name for name in sr.METHODS if name not in BUILT_IN_METHODS]


def _list_intel_tau_photographs() -> list[str]:
    files = get_download_urls("intel_tau") if is_downloaded("intel_tau") else ()
    return sorted({Path(file).stem for file in files})
