"""Multiplication of small matrices, accumulated in vector registers.

BLAS first repacks both operands, which for a tile of pixels costs more than it saves, and numba
does not keep accumulators in registers across an outer loop. LLVM maps the vectors to the CPU.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from llvmlite.binding import get_host_cpu_features
from numba.core import cgutils
from numba.extending import intrinsic

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array

MATMUL_ROWS, MATMUL_COLUMNS = 3, 32
# An output block is up to 4 vectors wide. With 3 rows that is 12 accumulators, which leaves just
# enough of the 16 registers. AVX-512 has twice as many registers, each twice as wide.
_VECTOR_BYTES, _MAX_BLOCK_HEIGHT = (
    (64, 2 * MATMUL_ROWS) if get_host_cpu_features().get("avx512f") else (32, MATMUL_ROWS)
)
_MAX_BLOCK_BYTES = 4 * _VECTOR_BYTES


def pad_columns(
    matrix: Array, dtype: type = float, extra_columns: int = 0, multiple: int = MATMUL_ROWS
) -> Array:
    """Append `extra_columns` zero columns, then pad the width to a multiple of `multiple`."""
    rows, columns = matrix.shape
    padded: Array = np.zeros(
        (rows, columns + extra_columns + -(columns + extra_columns) % multiple), dtype
    )
    padded[:, :columns] = matrix
    return padded


@compiled
def multiply_transposed(left: Array, right: Array, out: Array) -> None:
    """Set `out` to left.T @ right. Its shape is a multiple of (MATMUL_ROWS, MATMUL_COLUMNS)."""
    rows, columns = out.shape
    assert rows % MATMUL_ROWS == 0 and columns % MATMUL_COLUMNS == 0
    assert left.shape == (len(right), rows) and right.shape[1] == columns
    for column in range(0, columns, min(MATMUL_COLUMNS, _MAX_BLOCK_BYTES // out.itemsize)):
        for row in range(0, rows - _MAX_BLOCK_HEIGHT + 1, _MAX_BLOCK_HEIGHT):
            _multiply_block(left, right, out, row, column, _MAX_BLOCK_HEIGHT)  # type: ignore[call-arg]
        if rows % _MAX_BLOCK_HEIGHT:
            _multiply_block(left, right, out, rows - MATMUL_ROWS, column, MATMUL_ROWS)  # type: ignore[call-arg]


@intrinsic(prefer_literal=True)
def _multiply_block(
    _: Any, left: Any, right: Any, out: Any, row: Any, column: Any, height: Any
) -> Any:
    if not (left == right == out and out.layout == "C"):
        return None

    def generate_code(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        left_array, right_array, out_array = (
            context.make_array(out)(context, builder, argument) for argument in arguments[:3]
        )
        lanes = 8 * _VECTOR_BYTES // out.dtype.bitwidth
        vector = ir.VectorType(context.get_value_type(out.dtype), lanes)
        first_lane = ir.VectorType(cgutils.int32_t, lanes)(None)
        rows = [builder.add(arguments[3], cgutils.intp_t(i)) for i in range(height.literal_value)]
        starts = range(0, min(MATMUL_COLUMNS, 8 * _MAX_BLOCK_BYTES // out.dtype.bitwidth), lanes)
        columns = [builder.add(arguments[4], cgutils.intp_t(start)) for start in starts]

        def get_pointer(array: Any, *indices: ir.Value) -> ir.Value:
            return cgutils.get_item_pointer(context, builder, out, array, indices)

        def get_vector_pointer(array: Any, *indices: ir.Value) -> ir.Value:
            return builder.bitcast(get_pointer(array, *indices), vector.as_pointer())

        def broadcast(number: ir.Value) -> ir.Value:
            scalar = builder.insert_element(vector(None), number, cgutils.int32_t(0))
            return builder.shuffle_vector(scalar, scalar, first_lane)

        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in rows] for _ in columns]
        with cgutils.for_range(builder, builder.extract_value(left_array.shape, 0)) as term:
            factors = [
                broadcast(builder.load(get_pointer(left_array, term.index, i))) for i in rows
            ]
            for j, totals in zip(columns, sums, strict=True):
                values = builder.load(get_vector_pointer(right_array, term.index, j), align=1)
                for factor, total in zip(factors, totals, strict=True):
                    step = builder.fmul(factor, values, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), step, flags=["contract"]), total
                    )
        for j, totals in zip(columns, sums, strict=True):
            for i, total in zip(rows, totals, strict=True):
                builder.store(builder.load(total), get_vector_pointer(out_array, i, j), align=1)

    return numba.void(left, right, out, numba.intp, numba.intp, height), generate_code
