"""HSCNN-R's hyperparameters and layer graph, shared by PyTorch training and ONNX export."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from specrec_core.equations import Array

# Responses and spectra, as (image, y, x, channel or wavelength). Masked spectra are NaN.
type ImagePairs = tuple[Array, Array]


@dataclass(eq=False)
class Hyperparameters:
    blocks: int = 4
    filters: int = 32
    epochs: int = 10
    steps: int = 200
    batch: int = 8
    crop: int = 20
    learning_rate: float = 3e-3
    stops: float = 0.0
    seed: int = 0


def get_kernel_shapes(
    config: Hyperparameters, channel_count: int, band_count: int
) -> list[tuple[int, int, int, int]]:
    """Return (outputs, inputs, 3, 3) for each convolution. Each output also has a bias."""
    hidden = [config.filters] * (2 * config.blocks + 2)
    sizes = zip([*hidden, band_count], [channel_count, *hidden], strict=True)
    return [(outputs, inputs, 3, 3) for outputs, inputs in sizes]


def apply_layers(
    config: Hyperparameters, image: Any, convolve: Callable, add: Callable, relu: Callable
) -> Any:
    """Return the network's output for `image`. `convolve` takes a layer index, starting at 0."""
    head = features = convolve(0, image)
    for layer in range(1, 2 * config.blocks, 2):
        features = relu(add(features, convolve(layer + 1, relu(convolve(layer, features)))))
    last = 2 * config.blocks + 2
    return convolve(last, relu(add(head, convolve(last - 1, features))))
