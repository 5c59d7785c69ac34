"""Compiled version of `camera.hash_to_uniform`."""

import math

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array


@compiled(inline="always")
def _mix_bits(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def hash_to_uniform(index_keys: NDArray, value_bits: NDArray) -> tuple[Array, Array]:
    uniform, angles = np.empty(len(index_keys), np.float32), np.empty(len(index_keys), np.float32)
    for i in range(len(index_keys)):
        bits = _mix_bits(_mix_bits(index_keys[i]) + np.uint64(value_bits[i]))
        uniform[i] = ((bits >> np.uint64(24)) + 0.5) / 2**40
        angles[i] = ((bits & np.uint64(2**24 - 1)) + 0.5) * (math.pi / 2**24)
    return uniform, angles
