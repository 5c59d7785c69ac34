"""Interactive cube viewer: a colour image, single bands, and spectra of points and regions."""

import threading
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import holoviews as hv
import numpy as np
import panel as pn
import param
import xarray as xr

from specrec_core import list_illuminants, rmse
from specrec_core._utils.validation import get_wavelengths, match_spectra, require_dim
from specrec_core.calibration.region_statistics import outlined_spectra
from specrec_core.colour.colorimetry import has_colour
from specrec_dashboard.plots.cube_views import (
    create_band_image,
    create_selection_markers,
    estimate_white_level,
    render_cube_rgb,
    select_false_colour_bands,
    tapped_spectra,
)
from specrec_dashboard.plots.image_elements import (
    compute_view_limits,
    create_heat_map,
    create_image_panel,
    create_rgb_image,
)
from specrec_dashboard.plots.style import Options, create_grid_layout
from specrec_dashboard.rendering.display import DRAG_TOOLS, Display, Points
from specrec_dashboard.rendering.downsampling import DownsampledImage
from specrec_dashboard.rendering.drawing import Drawing, Stage
from specrec_dashboard.rendering.options import apply_options
from specrec_dashboard.rendering.render_loop import RenderLoop
from specrec_dashboard.rendering.view import Outcomes, Plan, View
from specrec_dashboard.server.calls import Call, Given
from specrec_dashboard.server.result_cache import ResultCache
from specrec_dashboard.server.session import get_session

_MAX_PREVIEW_VALUES = 12_000_000  # in the downsampled preview of a cube
_MAX_PREVIEW_SIDE = 640  # pixels
_MAX_REGION_PIXELS = 250_000  # a region with a larger bounding box is plotted from the preview
_READ_SECONDS = 0.5  # between repaints
_HELP_TEXT = "Tap for a spectrum. Hold Ctrl and turn the wheel to zoom."
_FIGURE_KEYS = ["cube", "cube-spectra"]
_MARKUP = """<div class="view"><p class="remarks" role="status" data-text="status"></p>
<div data-figure="cube" data-input="outline" role="application" aria-label="The cube"></div>
<div data-figure="cube-spectra"></div></div>"""
_RMSE = hv.Dimension("rmse", label="RMS error")


def explore(
    cube: xr.DataArray, truth: xr.DataArray | None = None, illuminant: Any = "D65"
) -> Explorer:
    """Browse a cube in a notebook or a Panel app: in colour, band by band, and by its spectra.

    Parameters
    ----------
    cube : DataArray with `y`, `x` and `wavelength`
        A large lazy cube opens immediately and loads progressively. Zooming loads more detail.
    truth : DataArray, optional
        The true cube, if `cube` is an estimate. It adds the error map and dashed true spectra.
    illuminant : str or DataArray
        The initial illuminant. Radiance, and bands that do not cover 420–680 nm, get false
        colours.

    Returns
    -------
    Explorer
        `spectra` and `regions` return the selected points and regions, from the full cube. `lamp`,
        `band`, `points` and `outlines` can be set. `figure()` returns the view as HoloViews.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_dashboard import plots
    >>> explorer = plots.explore(sr.load_scene("garden", (32, 48)))
    >>> explorer.points = [(10, 20)]  # as a tap would
    >>> explorer.spectra.dims
    ('patch', 'wavelength')
    """
    return Explorer(cube, truth, illuminant)


class Explorer(pn.viewable.Viewer):
    """The viewer that `explore` returns. Positions are pixel indices, not `x` and `y` labels."""

    lamp: param.Selector = param.Selector(label="Lamp", check_on_set=False)
    band = param.Number(doc="The wavelength of the band in view, in nm.")
    points = param.List([], doc="The (x, y) of each tapped pixel.")
    outlines = param.List([], doc="The (x, y) corners of each drawn region.")
    drag_tool: param.Selector = param.Selector(objects=DRAG_TOOLS)

    def __init__(self, cube: xr.DataArray, truth: xr.DataArray | None, illuminant: Any) -> None:
        self._cube = _validate_cube(cube)
        wavelengths = get_wavelengths(self._cube, "cube")
        self._cubes = {"estimate": _assign_pixel_indices(self._cube)}
        if truth is not None:
            truth = match_spectra(_validate_cube(truth), self._cube)
            self._cubes["truth"] = _assign_pixel_indices(_validate_cube(truth))
        self._illuminants = {name: name for name in list_illuminants()}
        if not isinstance(illuminant, str):
            self._illuminants[name := str(illuminant.name or "Yours")] = illuminant
            illuminant = name
        super().__init__()
        self.param.lamp.objects = list(self._illuminants)
        self.param.update(lamp=illuminant, band=wavelengths[len(wavelengths) // 2].item())
        self._preview_side = min(
            _MAX_PREVIEW_SIDE, int((_MAX_PREVIEW_VALUES / len(wavelengths)) ** 0.5)
        )
        self._overview = self._detail = self._create_previews({})
        self._read_previews(self._overview)
        self._cache: dict[str, tuple[Any, Any]] = {}
        self._owner = Given(None, "")  # keeps this cube's figures out of the shared cache
        self._lock = threading.Lock()  # a cancelled stage may still be reading
        self._error_pane, session = pn.pane.Str(margin=(0, 10)), get_session()
        self._display = Display(session, _FIGURE_KEYS, self._handle_input, markup=_MARKUP)
        self.param.watch(lambda event: setattr(self._display, "drag_tool", event.new), "drag_tool")
        self.sliders: dict[str, dict[int, Any]] = {}
        self._loop = RenderLoop(self, session, [self._display])
        self._is_displayed = False
        self._loop.render_now()
        self._display.on_msg(self._start_reading)
        watched = ["lamp", "band", "points", "outlines"]
        self.param.watch(lambda *_: self._loop.request_view(), watched)

    @property
    def spectra(self) -> xr.DataArray:
        """The (patch, wavelength) spectra at the tapped points, which have their `x` and `y`."""
        return self._select_points(self._cube.assign_coords(x=self._cube["x"], y=self._cube["y"]))

    @property
    def regions(self) -> xr.Dataset:
        """Each drawn region's `mean` and `std`, its count of `pixels`, and any mean `truth`."""
        numbers = len(self.points) + 1 + np.arange(len(self.outlines))
        return self._compute_regions(use_preview=False).assign_coords(region=numbers)

    def figure(self) -> hv.Layout:
        """Return the current images and spectra, after reading the overview completely."""
        while self._read_previews(self._overview):
            pass
        images = list(self._create_image_layout(self._overview, width=400))
        return create_grid_layout(
            [*images, apply_options(self._create_spectra_figure(), width=440, height=297)],
            2 if len(images) > 2 else 3,
        )

    def __panel__(self) -> pn.viewable.Viewable:
        bands = {f"{nm:g}": nm for nm in self._cube["wavelength"].values.tolist()}
        slider = pn.widgets.DiscreteSlider(
            label="Band (nm)", options=bands, width=220, css_classes=["setting-band"]
        )

        def sync_slider(band: float) -> None:
            slider.value = min(bands.values(), key=lambda nm: abs(nm - band))

        sync_slider(self.band)
        pn.bind(sync_slider, self.param.band, watch=True)
        slider.link(self, value="band")
        clear = pn.widgets.Button(label="Clear", align="end")
        clear.on_click(self._clear_selection)
        controls = pn.Row(
            pn.widgets.Select.from_param(
                self.param.lamp, width=130, visible=has_colour(self._cube)
            ),
            slider,
            pn.widgets.RadioButtonGroup.from_param(self.param.drag_tool, align="end"),
            clear,
            styles={"flex-wrap": "wrap"},
            sizing_mode="stretch_width",
        )
        return pn.Column(controls, self._display, self._error_pane, sizing_mode="stretch_width")

    def _create_previews(self, window: dict[str, slice]) -> dict[str, DownsampledImage]:
        return {
            name: DownsampledImage(cube, window, self._preview_side)
            for name, cube in self._cubes.items()
        }

    @staticmethod
    def _read_previews(previews: dict[str, DownsampledImage]) -> bool:
        """Read `previews` for `_READ_SECONDS`, and return whether any is still incomplete."""
        for preview in previews.values():
            preview.read(_READ_SECONDS / len(previews))
        return any(preview.fraction_read < 1 for preview in previews.values())

    def capture_settings(self) -> SimpleNamespace:
        return SimpleNamespace(results=ResultCache(megabytes=1))

    def plan_view(self, _: SimpleNamespace) -> Plan:
        """Return a plan whose first stage draws the data read so far. Later stages read more."""
        stage, previous = self._create_stage(read_more=False), View()

        def compose_view(outcomes: Outcomes) -> View:
            nonlocal stage, previous
            if figures := outcomes.find_figures(stage):
                fraction_read = figures["cube"].result.item()
                status = (
                    _HELP_TEXT if fraction_read == 1 else f"Reading the cube… {fraction_read:.0%}"
                )
                previous = View(figures, {"status": status}, is_urgent=False)
                if fraction_read == 1 or not self._is_displayed:
                    return previous
                stage = self._create_stage(read_more=True)
            error = outcomes.find_error(stage)
            return replace(previous, error=error, next_stage={} if error else stage)

        return compose_view

    def show_status(self, view: View) -> None:
        self._error_pane.object = str(view.error or "")

    def show_progress(self, progress: str) -> None:
        """Do nothing: the view's status text already shows the fraction read."""

    def _create_stage(self, read_more: bool) -> Stage:
        def read_cube() -> np.float64:
            with self._lock:
                if read_more and not self._read_previews(self._detail):
                    self._read_previews(self._overview)
                previews = *self._overview.values(), *self._detail.values()
                figures["cube"], figures["cube-spectra"] = self._create_figures()
                return np.float64(min(preview.fraction_read for preview in previews))

        figures: dict[str, Any] = {}
        study = Call(lambda _: read_cube(), self._owner)
        return {key: Drawing(lambda _, key=key: figures[key], study) for key in _FIGURE_KEYS}

    def _create_figures(self) -> tuple[hv.Layout, hv.Overlay]:
        # Show the overview until the detail preview is fully read.
        is_read = all(preview.fraction_read == 1 for preview in self._detail.values())
        images = self._create_image_layout(self._detail if is_read else self._overview)
        return images, apply_options(self._create_spectra_figure(), width=900, height=300)

    def _start_reading(self, _: Any) -> None:
        if not self._is_displayed:
            self._is_displayed = True
            self._loop.request_view()

    def _clear_selection(self, _: Any) -> None:
        self.param.update(points=[], outlines=[])

    def _handle_input(self, key: str, gesture: str, points: Points) -> None:
        if gesture == "outline":
            self.outlines = [*self.outlines, points]
        elif gesture == "zoom":
            self._zoom_to(*zip(*points, strict=True))
        else:
            x, y = map(round, points[0])
            if 0 <= x < self._cube.sizes["x"] and 0 <= y < self._cube.sizes["y"]:
                self.points = [*self.points, (x, y)]

    def _zoom_to(self, *limits: tuple[float, ...]) -> None:
        limits = limits or tuple((0, self._cube.sizes[dim]) for dim in "xy")
        window = {}
        for dim, (low, high) in zip("xy", map(sorted, limits), strict=True):
            margin, max_start = 0.15 * (high - low) + 2, self._cube.sizes[dim] - 2
            window[dim] = slice(
                int(np.clip(low - margin, 0, max(max_start, 0))), max(int(high + margin), 2)
            )
        longest_side = max(bounds.stop - bounds.start for bounds in window.values())
        is_finer = -(-longest_side // self._preview_side) < self._overview["estimate"].step
        self._detail = self._create_previews(window) if is_finer else self._overview
        self._loop.request_view()

    def _get_cached(self, name: str, key: Any, compute: Any) -> Any:
        if name not in self._cache or self._cache[name][0] != key:
            self._cache[name] = key, compute()
        return self._cache[name][1]

    def _create_image_layout(
        self, previews: dict[str, DownsampledImage], width: int = 0
    ) -> hv.Layout:
        image, overview = previews["estimate"].image, self._overview["estimate"].image
        state = [(preview, preview.fraction_read) for preview in previews.values()]
        white = estimate_white_level(overview)
        illuminant = self._illuminants.get(self.lamp, self.lamp)
        colours = self._get_cached(
            "colours", (state, self.lamp), lambda: render_cube_rgb(image, illuminant, white)
        )
        band_text = ", ".join(
            f"{nm:g}" for nm in image["wavelength"].values[select_false_colour_bands(image)]
        )
        title = f"Under {self.lamp}" if has_colour(image) else f"False colour: {band_text} nm"
        views = [(create_rgb_image(colours), title), create_band_image(image, self.band, white)]
        if "truth" in previews:
            errors = self._get_cached("errors", state, lambda: rmse(image, previews["truth"].image))
            error_map = create_heat_map(errors, _RMSE, estimate_white_level(errors, 0.99))
            views.append((error_map, "Error of the estimate"))
        panel_options = Options(
            width=width or 880 // len(views), limits=compute_view_limits(self._cubes["estimate"])
        )
        markers = create_selection_markers(self.points, self.outlines)
        return create_grid_layout(
            [
                create_image_panel(view, *markers, title=text, **panel_options)
                for view, text in views
            ],
            len(views),
        )

    def _create_spectra_figure(self) -> hv.Overlay:
        def select_all_points() -> xr.Dataset:
            by_name = {name: self._select_points(cube) for name, cube in self._cubes.items()}
            return xr.Dataset(by_name, attrs=self._cube.attrs)

        is_read = all(preview.fraction_read == 1 for preview in self._overview.values())
        points = self._get_cached("points", repr(self.points), select_all_points)
        regions = self._get_cached(
            "regions",
            (repr(self.outlines), is_read),
            lambda: self._compute_regions(use_preview=True),
        )
        return tapped_spectra(points, self.band, regions)

    def _compute_regions(self, use_preview: bool) -> xr.Dataset:
        def compute_statistics(name: str, outline: Points) -> xr.Dataset:
            is_large = use_preview and np.ptp(outline, axis=0).prod() > _MAX_REGION_PIXELS
            return outlined_spectra(
                self._overview[name].image if is_large else self._cubes[name], [outline]
            )

        empty = outlined_spectra(self._cube, [])
        by_name = {
            name: xr.concat(
                [empty, *(compute_statistics(name, outline) for outline in self.outlines)], "region"
            )
            for name in self._cubes
        }
        return by_name["estimate"].assign(
            {"truth": by_name["truth"]["mean"]} if "truth" in by_name else {}
        )

    def _select_points(self, cube: xr.DataArray) -> xr.DataArray:
        x, y = np.rint(np.reshape(self.points, (-1, 2))).astype(int).T
        height, width = cube.shape[:2]
        if ((x < 0) | (x >= width) | (y < 0) | (y >= height)).any():
            raise ValueError(
                f"points must be (x, y) pixels within {width} × {height}; got {self.points}."
            )
        selected = cube.isel(x=xr.Variable("patch", x), y=xr.Variable("patch", y))
        if cube.chunks and len(x):  # Dask indexes scalars far faster than index arrays
            selected.data = np.stack(
                [cube.data[row, column] for row, column in zip(y, x, strict=True)]
            )
        names = [
            f"{number} (x {column}, y {row})"
            for number, (column, row) in enumerate(zip(x, y, strict=True), 1)
        ]
        return selected.assign_coords(patch=np.array(names, str)).compute()


def _validate_cube(cube: xr.DataArray) -> xr.DataArray:
    for dim in ("y", "x", "wavelength"):
        require_dim(cube, dim, "cube")
    if extra_dims := [str(dim) for dim in cube.dims if dim not in ("y", "x", "wavelength")]:
        raise ValueError(
            f"cube must have only the dimensions y, x and wavelength; got {cube.dims}. "
            f"Select one cube with .isel({extra_dims[0]}=0)."
        )
    return cube.transpose("y", "x", "wavelength")


def _assign_pixel_indices(cube: xr.DataArray) -> xr.DataArray:
    return cube.assign_coords({dim: np.arange(cube.sizes[dim]) for dim in "xy"})
