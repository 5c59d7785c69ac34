"""HSCNN-R, the residual network among Lin's five methods."""

from dataclasses import dataclass, field
from importlib.util import find_spec

import numpy as np
import xarray as xr

from specrec_core._utils.errors import InputError
from specrec_core.camera import Camera
from specrec_core.equations import Array
from specrec_core.methods.networks.hscnn_architecture import Hyperparameters, ImagePairs
from specrec_core.methods.networks.network import Network, require_image_dims
from specrec_core.methods.networks.tiled_inference import fill_missing_pixels
from specrec_core.methods.pairs import Pairs
from specrec_data import DATA_DIRECTORY

PRETRAINED_PATH = DATA_DIRECTORY / "hscnn_r.onnx"


@dataclass(eq=False)
class HSCNNR(Network, Hyperparameters):
    """3×3 convolutions in residual blocks, trained on the MRAE (Shi et al., 2018).

    The published size is `blocks=16, filters=64, crop=50`. The default trains in about a minute on
    one core. Training needs PyTorch. Predicting, saving and loading do not.

    Parameters
    ----------
    blocks, filters : int
        The number of residual blocks, and of filters in each convolution.
    epochs, steps : int
        An epoch is `steps` updates. The epoch with the lowest validation MRAE is kept.
    batch, crop : int
        The number of crops in an update, and their side length in pixels.
    learning_rate : float
        Adam's initial learning rate, which decays to 0.
    stops : float
        Each crop's exposure varies by up to ± this many stops.
    seed : int
        Fixes the initial weights and the crops.
    camera : Camera
        If given, scoring the network with another camera raises ValueError.
    name : str
        For tables and legends.

    Attributes
    ----------
    history_
        `mrae` (epoch, role).
    """

    name: str = field(default="HSCNN-R", kw_only=True)

    def _fit(self, training: Pairs, validation: Pairs | None) -> None:
        for name in ("blocks", "filters", "epochs", "steps", "batch", "crop"):
            if (value := getattr(self, name)) not in range(1, 10**7):
                raise ValueError(f"{name} must be an integer from 1 to 9,999,999; got {value!r}.")
        images = self._unflatten_images(training)
        if validation is None:
            splits = _split_validation_set(images)
        else:
            splits = images, self._unflatten_images(validation)
        for role, (_, spectra) in zip(("training", "validation"), splits, strict=True):
            if np.isnan(spectra).all():
                raise InputError(
                    f"The {role} split of the images is all NaN.",
                    "Pass validation=(responses, spectra).",
                    ("validation",),
                )
        if not has_pytorch():
            raise ValueError(
                'Training HSCNN-R needs PyTorch: run `pip install "specrec[train]"`, '
                'or `pip install ".[train]"` in the source directory.'
            )
        from specrec_core.methods.networks.hscnn_training import train_network

        onnx_bytes, errors = train_network(self, *splits)
        self.onnx_, self.margin_ = np.frombuffer(onnx_bytes, np.uint8), 2 * self.blocks + 3
        self.history_ = xr.Dataset(
            {"mrae": (("epoch", "role"), errors)},
            {"epoch": np.arange(1, self.epochs + 1), "role": ["training", "validation"]},
        )

    def _unflatten_images(self, pairs: Pairs) -> ImagePairs:
        require_image_dims((*pairs.sizes, "channel"), self.label)
        axes = [list(pairs.sizes).index(dim) for dim in ("y", "x")]

        def unflatten(table: Array) -> Array:
            stack = np.moveaxis(pairs.unflatten(table), axes, (-3, -2))
            return stack.reshape(-1, *stack.shape[-3:]).astype(np.float32)

        responses = np.stack([fill_missing_pixels(image) for image in unflatten(pairs.responses)])
        return responses, unflatten(pairs.spectra)


def has_pytorch() -> bool:
    return find_spec("torch") is not None


def pretrained_network(camera: Camera) -> HSCNNR:
    """Return the built-in HSCNN-R, which recovers reflectance for `load_camera(illuminant="D65")`.

    It was trained on synthetic scenes: see `training_scenes` and data/train_network.py.

    Parameters
    ----------
    camera : Camera
        Any other camera raises ValueError.

    Returns
    -------
    model : HSCNNR
        Fitted.

    Examples
    --------
    >>> import specrec_core as sr
    >>> camera = sr.load_camera(illuminant="D65")
    >>> sr.pretrained_network(camera).predict(camera.capture(sr.load_scene(shape=(8, 8)))).shape
    (8, 8, 31)
    """
    return HSCNNR()._load_onnx(PRETRAINED_PATH.read_bytes(), camera)


def _split_validation_set(images: ImagePairs) -> tuple[ImagePairs, ImagePairs]:
    """Hold out the last fifth of the images, or of the rows of a single image."""
    axis = 0 if len(images[0]) > 1 else 1
    size = images[0].shape[axis]
    if size < 2:
        raise ValueError(f"A single training image must have >= 2 rows to split; got {size}.")
    responses, spectra = (np.split(part, [size - max(1, size // 5)], axis) for part in images)
    return (responses[0], spectra[0]), (responses[1], spectra[1])
