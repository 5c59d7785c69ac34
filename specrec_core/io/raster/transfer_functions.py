"""Transfer functions (tone curves) between stored image values and linear light."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np
import xarray as xr

from specrec_core.colour.colorimetry import decode_srgb
from specrec_core.io.checks import FileFormatError
from specrec_core.io.raster.primaries import parse_icc_tags
from specrec_core.io.raster.stored_image import ColourTags

type Curve = Callable[[np.ndarray], np.ndarray]
_ADVICE = 'set transfer= to "srgb", "linear" or a gamma such as 2.2'
_CICP_TRANSFERS: dict[int, str | float] = {  # As numbered in ITU-T H.273.
    **dict.fromkeys((1, 6, 14, 15), "bt709"),
    4: 2.2,
    5: 2.8,
    8: "linear",
    13: "srgb",
}


@dataclass
class TransferFunction:
    """Decoding curves: one for all channels, one for each, or none if the values are linear."""

    name: str  # "linear", "srgb", "bt709", "gamma 2.2", or "table" for any other curve
    reason: str
    curves: list[Curve] = field(default_factory=list)

    @property
    def source(self) -> str:
        """One of "given", "raw", "stated" and "assumed"."""
        if self.reason.endswith("no profile"):
            return "assumed"
        return {"given": "given", "raw sensor data": "raw"}.get(self.reason, "stated")


def _evaluate_parametric_curve(
    gamma: float, a: float, b: float, c: float, d: float, e: float, f: float, x: np.ndarray
) -> np.ndarray:
    """Return the general ICC parametric curve: (a·x + b)^γ + e for x ≥ d, else c·x + f."""
    return np.where(x >= d, np.maximum(a * x + b, 0) ** gamma + e, c * x + f)


def _make_power_curve(gamma: float) -> Curve:
    return partial(_evaluate_parametric_curve, gamma, 1, 0, 0, 0, 0, 0)


def _make_table_curve(table: np.ndarray) -> Curve:
    grid = np.linspace(0, 1, len(table))
    return cast(Curve, partial(np.interp, xp=grid, fp=table / 65535))


def parse_transfer_function(name: str | float, reason: str = "given") -> TransferFunction:
    """Return the transfer function for `name`: "linear", "srgb", "bt709" or a gamma."""
    bt709 = partial(
        _evaluate_parametric_curve, 1 / 0.45, 1 / 1.099, 0.099 / 1.099, 1 / 4.5, 0.081, 0, 0
    )
    curves: dict[str, list[Curve]] = {"linear": [], "srgb": [decode_srgb], "bt709": [bt709]}
    if (key := str(name).lower()) in curves:
        return TransferFunction(key, reason, curves[key])
    try:
        gamma = float(key.removeprefix("gamma"))
    except ValueError:
        gamma = np.nan
    if not 0.1 <= gamma <= 10:
        problem = f"transfer must be linear, srgb, bt709 or a gamma from 0.1 to 10; got {name!r}"
        raise FileFormatError(problem, _ADVICE, ["transfer"])
    if gamma == 1:
        return TransferFunction("linear", reason)
    return TransferFunction(f"gamma {gamma:.3g}", reason, [_make_power_curve(gamma)])


def detect_transfer_function(tags: ColourTags, dtype: np.dtype, bit_depth: int) -> TransferFunction:
    """Return the transfer function of the most specific tag, or else the default for the type."""
    if tags.cicp is not None:
        _, code, _, is_full_range = tags.cicp
        if code not in _CICP_TRANSFERS or not is_full_range:
            raise FileFormatError(
                f"its cICP tag (transfer {code}, full range {is_full_range}) marks HDR or video "
                "levels; export it again",
                f"or {_ADVICE}",
                ["transfer"],
            )
        return parse_transfer_function(_CICP_TRANSFERS[code], "cICP tag")
    if tags.icc_profile:
        return _identify_curves(_read_icc_curves(tags.icc_profile), "ICC profile")
    if tags.transfer_tables is not None:
        curves = [_make_table_curve(table) for table in tags.transfer_tables]
        return _identify_curves(curves, "TransferFunction tag")
    for reason, name in tags.declared_transfers.items():
        return parse_transfer_function(name, reason)
    if dtype.kind == "f":
        return parse_transfer_function("linear", "floating point, no profile")
    name = "srgb" if bit_depth <= 8 else "linear"
    return parse_transfer_function(name, f"{bit_depth}-bit, no profile")


def _identify_curves(curves: list[Curve], reason: str) -> TransferFunction:
    """Return `curves` under the name of the standard transfer function that they match."""
    grid = np.linspace(0, 1, 65)
    values = np.array([curve(grid) for curve in curves])
    gamma = np.clip(-np.log2(max(values[0, 32], 1e-9)), 0.1, 10)
    for name in ("linear", "srgb", "bt709", gamma):
        standard = parse_transfer_function(name, reason)
        if np.allclose(values, standard.curves[0](grid) if standard.curves else grid, atol=5e-4):
            return TransferFunction(standard.name, reason, curves if standard.curves else [])
    return TransferFunction("table", reason, curves)


def _read_icc_curves(profile: bytes) -> list[Curve]:
    tags = parse_icc_tags(profile)
    for names in ((b"rTRC", b"gTRC", b"bTRC"), (b"kTRC",)):
        if all(name in tags for name in names):
            return [_parse_icc_curve(tags[name]) for name in names]
    raise FileFormatError(
        "its ICC profile has lookup tables instead of tone curves", _ADVICE, ["transfer"]
    )


def _parse_icc_curve(tag: bytes) -> Curve:
    if tag.startswith(b"curv"):
        table = np.frombuffer(tag, ">u2", struct.unpack_from(">I", tag, 8)[0], 12).astype(float)
        if len(table) > 1:
            return _make_table_curve(table)
        return _make_power_curve(table[0] / 256 if len(table) else 1)
    (function_type,) = struct.unpack_from(">H", tag, 8)
    parameters = (np.frombuffer(tag, ">i4", (1, 3, 4, 5, 7)[function_type], 12) / 65536).tolist()
    if function_type == 0:
        return _make_power_curve(parameters[0])
    gamma, a, b, c, d, e, f = [*parameters, 0, 0, 0, 0][:7]
    if function_type <= 2:  # Constant at c where a·x + b < 0.
        return partial(_evaluate_parametric_curve, gamma, a, b, 0, -b / a, c, c)
    return partial(_evaluate_parametric_curve, gamma, a, b, c, d, e, f)


def linearize_values(curves: list[Curve], full_scale: float, stored: np.ndarray) -> np.ndarray:
    """Return `stored`, (..., channel), as linear float32 on which `full_scale` is 1."""
    if not curves:
        with np.errstate(over="ignore"):  # Only fill values overflow.
            return np.divide(stored, full_scale, dtype=np.float32)
    linear = np.empty_like(stored, np.float32)
    for channel in range(stored.shape[-1]):
        curve, plane = curves[channel % len(curves)], stored[..., channel]
        if stored.dtype.kind == "u" and stored.itemsize <= 2:
            table = curve(np.arange(256**stored.itemsize) / full_scale).astype(np.float32)
            linear[..., channel] = table[plane]
        else:
            linear[..., channel] = curve(plane / full_scale)
    return linear


def encode_transfer_function(linear: xr.DataArray, transfer: str) -> xr.DataArray:
    """Invert the linearization of `read_image`, named as in `attrs["transfer"]`.

    If `transfer` is "table", return `linear` unchanged.
    """
    if transfer in ("linear", "table"):
        return linear
    encoded_grid = np.linspace(0, 1, 4096)
    linear_grid = parse_transfer_function(transfer).curves[0](encoded_grid)
    return xr.apply_ufunc(
        lambda values: np.interp(values, linear_grid, encoded_grid).astype(values.dtype),
        linear,
        dask="parallelized",
        output_dtypes=[linear.dtype],
        keep_attrs=True,
    )
