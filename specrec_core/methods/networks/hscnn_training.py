"""Training of HSCNN-R and its export to ONNX. No other module imports PyTorch."""

from itertools import product
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper

from specrec_core._utils.progress import report_progress
from specrec_core.equations import MRAE_FLOOR, Array
from specrec_core.methods.networks.hscnn_architecture import (
    Hyperparameters,
    ImagePairs,
    apply_layers,
    get_kernel_shapes,
)
from specrec_core.methods.networks.tiled_inference import TILE_SIZE

_DECAY_POWER = 1.5


def train_network(
    config: Hyperparameters, training: ImagePairs, validation: ImagePairs
) -> tuple[bytes, Array]:
    """Return the best epoch's network as ONNX, and each epoch's (training, validation) MRAE."""
    rng = np.random.default_rng(config.seed)
    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    # Adam converges much faster with decorrelated responses and with spectra near 1. Both
    # transforms are linear, so they are folded into the first and last convolutions afterwards.
    whitening, scale = _compute_whitening(training[0]), float(np.nanmean(np.abs(training[1])))
    shapes = get_kernel_shapes(config, training[0].shape[-1], training[1].shape[-1])
    kernels = [torch.tensor(kernel, device=device) for kernel in _initialise_kernels(shapes, rng)]
    kernels = [kernel.to(memory_format=torch.channels_last) for kernel in kernels]
    biases = [torch.zeros(shape[0], device=device) for shape in shapes]
    weights = [tensor.requires_grad_() for tensor in (*kernels, *biases)]

    def convolve(layer: int, features: torch.Tensor) -> torch.Tensor:
        return torch.conv2d(features, kernels[layer], biases[layer], padding=1)

    def compute_mrae(responses: Array, spectra: Array) -> torch.Tensor:
        image, truth = (
            torch.tensor(values, device=device).permute(0, 3, 1, 2)
            for values in (responses @ whitening, spectra)
        )
        estimate = scale * apply_layers(config, image, convolve, torch.add, torch.relu)
        is_valid, truth = ~truth.isnan(), truth.nan_to_num()
        relative = is_valid * (estimate - truth).abs() / truth.clamp(min=MRAE_FLOOR)
        return relative.sum() / is_valid.sum().clamp(min=1)

    update_count = config.epochs * config.steps
    optimiser = torch.optim.Adam(weights, config.learning_rate)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimiser, update_count, _DECAY_POWER)
    errors, min_error, best_weights = np.zeros((config.epochs, 2)), np.inf, []
    for epoch in range(config.epochs):
        for step in range(config.steps):
            report_progress("Training HSCNN-R", (epoch * config.steps + step) / update_count)
            optimiser.zero_grad()
            loss = compute_mrae(*_draw_random_crops(config, training, rng))
            loss.backward()
            # A nearly black band has a huge relative error, whose gradient would cause divergence.
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.step()
            schedule.step()
            errors[epoch, 0] += loss.item() / config.steps
        with torch.no_grad():
            tiles = _split_into_tiles(validation)
            valid_counts = [np.isfinite(spectra).sum() for _, spectra in tiles]
            tile_errors = [compute_mrae(*tile).item() for tile in tiles]
            errors[epoch, 1] = np.average(tile_errors, weights=valid_counts)
        if errors[epoch, 1] < min_error:
            min_error = errors[epoch, 1]
            best_weights = [tensor.detach().cpu().numpy().copy() for tensor in weights]
    report_progress("Training HSCNN-R", 1.0)
    if not best_weights:
        raise ValueError(f"Training diverged. Lower learning_rate; got {config.learning_rate}.")
    best_kernels, best_biases = best_weights[: len(shapes)], best_weights[len(shapes) :]
    best_kernels[0] = np.einsum("fwyx,cw->fcyx", best_kernels[0], whitening)
    best_kernels[-1] *= scale
    best_biases[-1] *= scale
    return _export_onnx(config, best_kernels, best_biases), errors


def _compute_whitening(responses: Array) -> Array:
    table = responses.reshape(-1, responses.shape[-1]).astype(float)
    powers, directions = np.linalg.eigh(table.T @ table / len(table))
    if powers[-1] <= 0:
        raise ValueError("HSCNN-R needs nonzero training responses; got only zeros.")
    return (directions / np.sqrt(powers + 1e-4 * powers[-1])).astype(np.float32)


def _initialise_kernels(
    shapes: list[tuple[int, int, int, int]], rng: np.random.Generator
) -> list[Array]:
    """Set only centre taps, so that the network starts pixelwise. Blocks start as the identity."""
    kernels = [np.zeros(shape, np.float32) for shape in shapes]
    for kernel in (kernels[0], *kernels[1::2]):
        kernel[..., 1, 1] = rng.normal(0, kernel.shape[1] ** -0.5, kernel.shape[:2])
    return kernels


def _draw_random_crops(
    config: Hyperparameters, images: ImagePairs, rng: np.random.Generator
) -> ImagePairs:
    count, height, width = images[0].shape[:3]
    rows, columns = (
        rng.integers(max(size - config.crop, 0) + 1, size=(config.batch, 1))
        + np.arange(min(config.crop, size))[:: rng.choice([-1, 1])]
        for size in (height, width)
    )
    index = rng.integers(count, size=(config.batch, 1, 1)), rows[:, :, None], columns[:, None]
    gains = np.exp2(config.stops * rng.uniform(-1, 1, (config.batch, 1, 1, 1)), dtype=np.float32)
    return gains * images[0][index], gains * images[1][index]


def _split_into_tiles(images: ImagePairs) -> list[ImagePairs]:
    """Return tiles that are small enough to bound the memory of validation."""
    count, height, width = images[0].shape[:3]
    corners = product(range(count), range(0, height, TILE_SIZE), range(0, width, TILE_SIZE))
    boxes = [np.s_[i : i + 1, y : y + TILE_SIZE, x : x + TILE_SIZE] for i, y, x in corners]
    return [(images[0][box], images[1][box]) for box in boxes]


def _export_onnx(config: Hyperparameters, kernels: list[Array], biases: list[Array]) -> bytes:
    nodes: list = []

    def add_node(operation: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"step{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    apply_layers(
        config,
        "responses",
        lambda layer, x: add_node("Conv", x, f"kernel{layer}", f"bias{layer}", pads=[1] * 4),
        lambda first, second: add_node("Add", first, second),
        lambda features: add_node("Relu", features),
    )
    nodes[-1].output[0] = "spectra"
    weights = [
        numpy_helper.from_array(values, f"{kind}{layer}")
        for kind, layers in (("kernel", kernels), ("bias", biases))
        for layer, values in enumerate(layers)
    ]
    responses, spectra = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", size, "H", "W"])
        for name, size in (("responses", kernels[0].shape[1]), ("spectra", len(biases[-1])))
    )
    graph = helper.make_graph(nodes, "HSCNN-R", [responses], [spectra], weights)
    # The opset and IR versions are old so that every ONNX Runtime reads them.
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets).SerializeToString()
