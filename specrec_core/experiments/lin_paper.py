"""Reproduction of Lin's Table 3 and Figures 3–4, on downloaded or built-in data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from specrec_core._utils.progress import track_progress
from specrec_core.camera import Camera
from specrec_core.colour.illuminants import compute_illuminant_power, relight
from specrec_core.colour.lookup_table import LookUpTable
from specrec_core.datasets.cache import is_downloaded
from specrec_core.datasets.catalogue import DEFAULT_CAMERA, DOWNLOADED_CAMERA, load_camera
from specrec_core.datasets.photographs import PHOTOGRAPHS, load_photograph
from specrec_core.datasets.published import load_cave, load_intel_tau
from specrec_core.datasets.scenes import training_scenes
from specrec_core.experiments.fidelity import fidelity_study, fit_rendering, raw_photograph
from specrec_core.fidelity import colour_fidelity, fidelity_statistics
from specrec_core.methods.aplus import APlus
from specrec_core.methods.base import Method
from specrec_core.methods.networks.hscnn import HSCNNR, has_pytorch, pretrained_network
from specrec_core.methods.polynomial import Polynomial
from specrec_core.methods.pseudoinverse import Pseudoinverse
from specrec_core.methods.registry import make_method
from specrec_core.methods.root_polynomial import RootPolynomial
from specrec_core.metrics import mrae


@dataclass(frozen=True, eq=False)
class Bench:
    """The camera, training data and test photographs of one `lin_study`.

    Parameters
    ----------
    camera : Camera
        Captures the scenes. The `photographs` are its responses.
    training, validation : DataArray
        Spectra, as (scene, y, x, wavelength).
    photographs : dict of DataArray
        Linear images by name, on which colour fidelity is measured.
    network : HSCNNR or None
        Used unchanged if it is fitted, and otherwise trained once per seed.
    sources : dict
        A description of each input, for the report.

    Examples
    --------
    >>> from specrec_core import experiments
    >>> experiments.benches()[0].training.dims
    ('scene', 'y', 'x', 'wavelength')
    """

    camera: Camera
    training: xr.DataArray
    validation: xr.DataArray
    photographs: Mapping[str, xr.DataArray]
    network: HSCNNR | None
    sources: Mapping[str, str]


def benches() -> list[Bench]:
    """Return the data for `lin_study`: the paper's where it is downloaded, otherwise built in.

    Returns
    -------
    benches : list[Bench]
        One for the paper's camera, if it is downloaded. One for the default camera if it is not, or
        if PyTorch is missing, because the pretrained network is for the default camera.

    Examples
    --------
    >>> from specrec_core import experiments
    >>> list(experiments.benches()[0].sources)
    ['Camera', 'Scenes', 'Spectra', 'Photographs', 'HSCNN-R']
    """
    if not is_downloaded(DOWNLOADED_CAMERA):
        return [_load_bench(DEFAULT_CAMERA)]
    return [
        _load_bench(DOWNLOADED_CAMERA),
        *([] if has_pytorch() else [_load_bench(DEFAULT_CAMERA)]),
    ]


def lin_study(bench: Bench, seeds: Sequence[int] = (0,), methods: Sequence[Any] = ()) -> xr.Dataset:
    """Fit Lin's five methods and score them on the photographs. Validation selects γ and epoch.

    Parameters
    ----------
    bench : Bench
        One of `benches()`.
    seeds : list of int
        A+ and an untrained network are fitted once for each.
    methods : list
        Additional rows: registered names, methods, or anything with `fit(X, Y)` and `predict(X)`.

    Returns
    -------
    study : Dataset
        `fidelity_table` with each method's `gamma` and validation `mrae`, for each seed; the first
        seed's `end_of_pipe` for the last and the first photograph, along `example`; and
        `at_gamma_one`, the regressions' mean ΔE at γ = 1, which shows the colour error due to γ.

    Examples
    --------
    >>> from dataclasses import replace
    >>> from specrec_core import experiments
    >>> bench = experiments.benches()[0]
    >>> small = replace(
    ...     bench, training=bench.training[:2, ::4, ::4], validation=bench.validation[:1, ::8],
    ...     photographs={name: raw[::4, ::4] for name, raw in bench.photographs.items()},
    ...     network=None)
    >>> experiments.lin_study(small)["method"].values.tolist()
    ['LR', 'PR6', 'RPR6', 'A+']
    """
    camera, photographs = bench.camera, bench.photographs
    training, validation = (
        (camera.capture(spectra), spectra) for spectra in (bench.training, bench.validation)
    )
    regressions = [Pseudoinverse("auto"), Polynomial(6), RootPolynomial(6)]
    for regression in regressions:
        regression.fit(*training, validation=validation)
    extra_models = [
        make_method(spec, len(camera.channels), camera).fit(*training, validation=validation)
        for spec in methods
    ]
    runs: list[list[Method]] = []
    for seed in seeds:
        aplus = APlus(seed=seed).fit(*training, validation=validation)
        models: list[Method] = [*regressions, aplus]
        network = bench.network
        if network is not None and not network.is_fitted:
            network = replace(network, seed=seed).fit(*training, validation=validation)
        runs.append([*models, *([network] if network else []), *extra_models])
        labels = [model.label for model in runs[-1]]
        if len(set(labels)) < len(labels):
            raise ValueError(f"methods must have unique labels; got {labels}.")

    def score_models(models: list[Method]) -> xr.Dataset:
        errors = [
            float(mrae(model.predict(validation[0]), validation[1]).mean()) for model in models
        ]
        gammas = [getattr(model, "gamma_", np.nan) for model in models]
        table = fidelity_table(models, photographs, camera)
        return table.assign(mrae=("method", errors), gamma=("method", gammas))

    names = [
        list(photographs)[index] for index in (-1, 0)
    ]  # outdoors, then indoors, as in the paper
    examples = [end_of_pipe(runs[0], photographs[name], camera) for name in names]
    study = xr.concat(map(score_models, runs), "seed").assign_coords(seed=list(seeds))
    at_gamma_one = fidelity_table(
        [model.with_gamma(1) for model in regressions], photographs, camera
    )
    study["at_gamma_one"] = at_gamma_one["average"].sel(statistic="mean", drop=True)
    return study.assign(xr.concat(examples, "example").assign_coords(example=names))


def fidelity_table(
    models: Sequence[Method], images: Mapping[str, xr.DataArray], camera: Camera
) -> xr.Dataset:
    """Return Lin's Table 3 for fitted `models`, on raw `images` of any size.

    Parameters
    ----------
    models : list of Method
        Fitted for `camera`.
    images : dict of DataArray
        Linear photographs by name, with `white` and `matrix` attributes if those are known.
    camera : Camera
        The camera that captured `images`.

    Returns
    -------
    table : Dataset
        `per_image` is each image's mean and 99th percentile ΔE76, along `statistic`. `average` and
        `deviation` are their mean and standard deviation across the images.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments
    >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
    >>> model = sr.Pseudoinverse(gamma=1).fit(camera.capture(chart), chart)
    >>> images = {"coffee": sr.load_photograph("coffee", camera)}
    >>> experiments.fidelity_table([model], images, camera)["average"].shape
    (2, 1)
    """
    rows = []
    for image in track_progress("Scoring photographs", list(images.values())):
        scores = [fidelity_statistics(colour_fidelity(model, image, camera)) for model in models]
        rows.append(xr.concat(scores, "method").to_dataarray("statistic"))
    table = xr.concat(rows, "image")
    return xr.Dataset(
        {"per_image": table, "average": table.mean("image"), "deviation": table.std("image")},
        {"image": list(images), "method": [model.label for model in models]},
    )


def end_of_pipe(
    models: Sequence[Method],
    raw: xr.DataArray,
    camera: Camera,
    rendered: xr.DataArray | None = None,
) -> xr.Dataset:
    """Render `raw` and each model's reintegration of it through one table (Figures 3–4).

    Parameters
    ----------
    models : list of Method
        Fitted for `camera`.
    raw : DataArray
        A linear photograph.
    camera : Camera
        The camera that captured `raw`.
    rendered : DataArray, optional
        The camera's own rendering as display values 0–1, to which the table is fitted. By default
        the target is plain sRGB.

    Returns
    -------
    images : Dataset
        The `original` and each method's `rendered` image in 8 bits, and its `delta_e`.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from specrec_core import experiments
    >>> chart, camera = sr.load_reflectances("cie99"), sr.load_camera()
    >>> model = sr.Pseudoinverse(gamma=1).fit(camera.capture(chart), chart)
    >>> raw = sr.load_photograph("coffee", camera)[::4, ::4]
    >>> experiments.end_of_pipe([model], raw, camera)["delta_e"].dims
    ('method', 'y', 'x')
    """
    photograph = raw_photograph(raw, camera)
    table = fit_rendering(photograph) if rendered is None else LookUpTable().fit(raw, rendered)
    original = np.rint(255 * table.apply(photograph["responses"])).astype(np.uint8)
    study = fidelity_study(models, photograph, camera, table)
    return study[["rendered", "delta_e"]].assign(original=original)


def _load_bench(camera_name: str) -> Bench:
    is_paper_camera = camera_name == DOWNLOADED_CAMERA
    camera = load_camera(camera_name, illuminant=None if is_paper_camera else "D65")
    if has_cave := is_downloaded("cave"):
        scenes = [load_cave("train"), load_cave("validation")]
    else:
        scenes = [training_scenes(16, seed=2), training_scenes(5, seed=3)]
    if is_paper_camera:  # Lin recovers radiance
        peak = float(compute_illuminant_power("D65", camera.wavelengths).max())
        scenes = [relight(part, "D65") / peak for part in scenes]
    if has_intel_tau := is_paper_camera and is_downloaded("intel_tau"):
        photographs = load_intel_tau()
    else:
        photographs = {title: load_photograph(title, camera) for title in PHOTOGRAPHS}
    if has_pytorch() and (is_paper_camera or has_cave):
        network, network_source = (
            HSCNNR(camera=camera),
            "4 blocks of 32 filters, trained on these scenes",
        )
    elif is_paper_camera:
        network, network_source = (
            None,
            "left out, because training it for this camera needs PyTorch",
        )
    else:
        network, network_source = (
            pretrained_network(camera),
            "the shipped one, trained on synthetic scenes",
        )
    scene_source = "CAVE (downloaded)" if has_cave else "synthetic (built in)"
    scene_counts = f"{len(scenes[0])} for training and {len(scenes[1])} for validation"
    mapped_source = "sRGB photographs mapped into the camera's space (built in)"
    photograph_source = "from INTEL-TAU (downloaded)" if has_intel_tau else mapped_source
    sources = {
        "Camera": f"{camera_name} ({'downloaded' if is_paper_camera else 'built in'})",
        "Scenes": f"{scene_source}, {scene_counts}",
        "Spectra": f"{'radiance' if is_paper_camera else 'reflectance'} under D65",
        "Photographs": f"{len(photographs)} {photograph_source}",
        "HSCNN-R": network_source,
    }
    return Bench(camera, scenes[0], scenes[1], photographs, network, sources)
