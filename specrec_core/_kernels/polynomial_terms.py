"""Interpreter for the programs that compute polynomial terms."""

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core._kernels.roots import compute_roots
from specrec_core.equations import Array

# An instruction is (opcode, result slot, operand slot, second operand slot or root degree).
PRODUCT, ROOT, SQUARE_ROOT = 0, 1, 2


@compiled
def run_program(program: NDArray[np.int64], slots: Array) -> None:
    """Fill `slots` (slot, pixel) with the terms of the responses in its first rows."""
    for step in range(len(program)):
        result, first, second = program[step, 1], program[step, 2], program[step, 3]
        if program[step, 0] == ROOT:
            compute_roots(slots[first], second, slots[result])
        elif program[step, 0] == SQUARE_ROOT:
            for i in range(slots.shape[1]):
                slots[result, i] = np.sqrt(max(slots[first, i], 0.0))
        else:
            for i in range(slots.shape[1]):
                slots[result, i] = slots[first, i] * slots[second, i]
