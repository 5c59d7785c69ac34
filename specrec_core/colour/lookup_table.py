"""A camera's rendering as a 3D look-up table, fitted by lattice regression."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr

from specrec_core._utils.blas import limit_blas_threads
from specrec_core._utils.blockwise import apply_along_dimension
from specrec_core._utils.validation import match_channels, require_dim
from specrec_core.colour.colorimetry import RGB_COORD
from specrec_core.equations import Array

_THUMBNAIL_SHAPE = 108, 144
_RIDGE = 1e-9


@dataclass(eq=False)
class LookUpTable:
    """Lattice regression (Garcia and Gupta, 2009), which Lin uses for end-of-pipe images.

    The table T minimises ‖WT − rendered‖² + smoothness · ‖DT‖², where W holds trilinear weights
    and D takes second differences along each axis. Most nodes have no data, so D determines them.
    The nodes are evenly spaced in the square root of the raw values, because a rendering has the
    most curvature in the shadows.

    Parameters
    ----------
    nodes : int
        The table's size along each axis, from 3 to 65.
    smoothness : float
        The weight of the penalty, above 0.

    Examples
    --------
    >>> import numpy as np
    >>> import specrec_core as sr
    >>> raw = sr.as_responses(np.random.default_rng(0).random((40, 40, 3)))
    >>> table = sr.LookUpTable(nodes=8).fit(raw, raw**0.5)
    >>> float(abs(table.apply(raw).values - raw.values**0.5).max()) < 1e-3
    True
    """

    nodes: int = 24
    smoothness: float = 0.1

    def fit(self, raw: xr.DataArray, rendered: xr.DataArray) -> Self:
        """Fit the table to a raw image and the camera's rendering of it.

        Both are downsampled, so they need the same framing but not the same size. NaN pixels are
        ignored.

        Parameters
        ----------
        raw : DataArray with `y`, `x` and `channel`
            Linear values in three channels.
        rendered : DataArray with `y`, `x` and a third dimension of three
            Display values from 0 to 1.

        Returns
        -------
        LookUpTable
            `self`, with the nodes in `table_`.
        """
        if self.nodes not in range(3, 66):
            raise ValueError(f"nodes must be an integer from 3 to 65; got {self.nodes}.")
        if not self.smoothness > 0:
            raise ValueError(f"smoothness must be > 0; got {self.smoothness}.")
        require_dim(raw, "channel", "raw values")
        source, target = _get_pixels(raw, "raw"), _get_pixels(rendered, "rendered")
        _require_same_aspect_ratio(source, target)
        is_portrait = source.shape[0] > source.shape[1]
        max_shape = _THUMBNAIL_SHAPE[::-1] if is_portrait else _THUMBNAIL_SHAPE
        shape = np.minimum.reduce([source.shape[:2], target.shape[:2], max_shape])
        colours, targets = _downsample_image(source, shape), _downsample_image(target, shape)
        is_valid = ~np.isnan(colours + targets).any(axis=1)
        colours, targets = colours[is_valid], targets[is_valid]
        if not is_valid.any():
            raise ValueError("raw and rendered must have a common pixel without NaN; got none.")
        if targets.max() > 1.5:
            raise ValueError(
                "rendered must hold display values from 0 to 1; "
                f"got a maximum of {np.nanmax(target):g}. Divide bytes by 255."
            )
        if (peak := float(np.nanmax(source))) <= 0:
            raise ValueError(f"raw must have a maximum > 0; got {peak:g}.")
        self.channels_, self.peak_ = raw["channel"].values, peak
        self.table_ = _fit_lattice(colours / self.peak_, targets, self.nodes, self.smoothness)
        return self

    def apply(self, raw: xr.DataArray) -> xr.DataArray:
        """Render raw values as the camera would.

        Parameters
        ----------
        raw : DataArray with `channel`
            Linear values. They are clamped to the table's range.

        Returns
        -------
        DataArray
            Display values from 0 to 1: `channel` becomes `rgb`.
        """
        from specrec_core._kernels.lattice import interpolate_table

        if not hasattr(self, "table_"):
            raise ValueError("This LookUpTable is not fitted: call .fit(raw, rendered) first.")
        raw = match_channels(raw, self.channels_, "look-up table")
        kernel = partial(interpolate_table, self.table_, self.peak_)
        return apply_along_dimension(
            "channel", kernel, raw, output_coord=RGB_COORD, name="raw values"
        )


@limit_blas_threads()
def _fit_lattice(colours: Array, targets: Array, node_count: int, smoothness: float) -> Array:
    """Solve the normal equations by conjugate gradients. `colours` are on a scale of 0–1."""
    from scipy import sparse
    from scipy.sparse.linalg import cg

    from specrec_core._kernels.lattice import compute_trilinear_weights

    shape, size = (node_count,) * 3, node_count**3
    indices, values = compute_trilinear_weights(colours, node_count)
    row_starts = 8 * np.arange(len(colours) + 1)
    weights = sparse.csr_array((values.ravel(), indices.ravel(), row_starts), (len(colours), size))
    differences = np.diff(np.eye(node_count), 2, axis=0)
    axis_penalty = sparse.csr_array(differences.T @ differences)
    penalty = sparse.kronsum(sparse.kronsum(axis_penalty, axis_penalty), axis_penalty)
    system = weights.T @ weights + smoothness * penalty + _RIDGE * sparse.eye_array(size)
    system, jacobi = system.tocsr(), sparse.diags_array(1 / system.diagonal())
    # Starting from the best affine table leaves only the nonlinear part to solve for.
    coordinates = np.c_[np.indices(shape).reshape(3, -1).T, np.ones(size)]
    affine = coordinates @ np.linalg.lstsq(weights @ coordinates, targets, rcond=1e-6)[0]
    planes = [
        cg(system, weights.T @ target, initial, rtol=1e-6, M=jacobi)[0]
        for target, initial in zip(targets.T, affine.T, strict=True)
    ]
    return np.stack(planes, axis=-1).reshape(*shape, 3)


def _get_pixels(image: xr.DataArray, name: str) -> Array:
    """Return the validated (y, x, 3) values of `image`."""
    channel_sizes = [size for dim, size in image.sizes.items() if dim not in ("y", "x")]
    if image.ndim != 3 or channel_sizes != [3] or not image.size:
        raise ValueError(f"{name} must be (y, x, 3 channels); got {dict(image.sizes)}.")
    values = image.transpose("y", "x", ...).values
    if count := np.isinf(values).sum():
        raise ValueError(f"{name} must be finite or NaN; got {count} infinite values.")
    return values


def _require_same_aspect_ratio(raw: Array, rendered: Array) -> None:
    if abs(np.log(raw.shape[0] / raw.shape[1] * rendered.shape[1] / rendered.shape[0])) > 0.03:
        raise ValueError(
            f"raw and rendered must have the same aspect ratio; got {raw.shape[:2]} and "
            f"{rendered.shape[:2]} pixels. Rotate or crop them to the same framing."
        )


def _downsample_image(image: Array, shape: Array) -> Array:
    """Box-filter `image` to `shape`, and return (pixel, 3). A box is NaN only if all of it is."""
    if (is_nan := np.isnan(image)).any():
        sums = _downsample_image(np.where(is_nan, 0, image), shape)
        with np.errstate(invalid="ignore"):
            return sums / _downsample_image(~is_nan, shape)
    for axis, size in enumerate(shape):
        edges = np.arange(size + 1) * image.shape[axis] // size
        widths = np.expand_dims(np.diff(edges), (1 - axis, 2))
        image = np.add.reduceat(image, edges[:-1], axis, dtype=float) / widths
    return image.reshape(-1, 3)
