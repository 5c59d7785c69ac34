"""The noise model of single pixels, specified by a camera or measured on a chart."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from specrec_core._utils.saveable import saveable
from specrec_core._utils.validation import match_channels, require_dim
from specrec_core.camera import Camera
from specrec_core.equations import Array

_MIN_PIXELS_PER_PATCH = 8
_LAG = 3  # pixels: wider than the blur of demosaicing, and too short for illumination to vary
_OUTLIER_THRESHOLD = 4  # standard deviations, beyond which a pixel is dust or glare


@saveable
@dataclass(frozen=True, eq=False)
class PixelNoise:
    """Gaussian noise whose variance in each channel is shot² · response + read².

    Parameters
    ----------
    shot, read : (channel), standard deviations on the scale of the responses
    correlation : (channel, channel). Demosaicing and JPEG correlate the noise of the channels
    channels : the channel labels

    Examples
    --------
    >>> import specrec_core as sr
    >>> noise = sr.PixelNoise.of(sr.Camera.gaussian(3, noise=0.02))
    >>> noise.shot, noise.read
    (array([0.02, 0.02, 0.02]), array([0.002, 0.002, 0.002]))
    """

    shot: Array
    read: Array
    correlation: Array
    channels: NDArray

    @classmethod
    def of(cls, camera: Camera) -> Self:
        """Return the noise that `camera` specifies, including its quantisation noise.

        Parameters
        ----------
        camera : a `Camera`

        Returns
        -------
        noise : independent in each channel

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.PixelNoise.of(sr.Camera.gaussian(3, bits=8)).read.round(4)
        array([0.0011, 0.0011, 0.0011])
        """
        count = len(camera.channels)
        black, white = camera.variance(np.zeros(count)), camera.variance(np.ones(count))
        return cls(np.sqrt(white - black), np.sqrt(black), np.eye(count), camera.channels)

    @classmethod
    def measure(cls, pixels: xr.DataArray) -> Self:
        """Estimate the noise from the pixels of a chart's uniform patches.

        It uses differences of nearby pixels, so uneven illumination does not count as noise.

        Parameters
        ----------
        pixels : (patch, pixel, channel) linear responses, in row-major order. NaN is skipped

        Returns
        -------
        noise : on the scale of `pixels`

        Examples
        --------
        >>> import specrec_core as sr
        >>> chart = sr.load_reflectances("colorchecker24").expand_dims(pixel=400)
        >>> sr.PixelNoise.measure(sr.load_camera(noise=0.02).capture(chart)).shot.round(2)
        array([0.02, 0.02, 0.02])
        """
        for dim in ("patch", "pixel", "channel"):
            require_dim(pixels, dim, "chart's pixels")
        values = pixels.transpose("patch", "pixel", "channel").values.astype(float)
        differences = (values[:, _LAG:] - values[:, :-_LAG]) / np.sqrt(2)
        pair_counts = np.isfinite(differences).all(axis=2).sum(axis=1)
        is_usable = pair_counts >= _MIN_PIXELS_PER_PATCH - _LAG
        if not is_usable.any():
            max_count = np.isfinite(values).all(axis=2).sum(axis=1).max(initial=0)
            raise ValueError(
                f"pixels must hold a patch with at least {_MIN_PIXELS_PER_PATCH} consecutive "
                f"pixels that are not NaN; the largest patch has {max_count} in total."
            )
        levels = np.nanmedian(values[is_usable], axis=1).clip(0)
        differences = differences[is_usable]
        for _ in range(3):
            deviations = np.sqrt(np.nanmean(differences**2, axis=1, keepdims=True))
            differences[np.abs(differences) > _OUTLIER_THRESHOLD * deviations] = np.nan
        fits = map(_fit_shot_and_read_noise, levels.T, deviations[:, 0].T ** 2, strict=True)
        shot, read = np.transpose(list(fits))
        scores = np.nan_to_num(differences / (deviations + 1e-300)).reshape(-1, len(shot))
        # Adding one independent pixel for each channel keeps the matrix invertible.
        moments = scores.T @ scores + np.eye(len(shot))
        norms = np.sqrt(moments.diagonal())
        return cls(shot, read, moments / np.outer(norms, norms), pixels["channel"].values)

    def variance(self, responses: Array) -> Array:
        """Return the variance of single pixels that have these responses.

        Parameters
        ----------
        responses : (..., channel)

        Returns
        -------
        variances : of the same shape

        Examples
        --------
        >>> import numpy as np, specrec_core as sr
        >>> sr.PixelNoise.of(sr.Camera.gaussian(1, noise=0.1)).variance(np.array([0.5]))
        array([0.0051])
        """
        return self.shot**2 * np.maximum(responses, 0) + self.read**2

    def scaled(self, gain: float | Array) -> Self:
        """Return the noise of responses that have been multiplied by `gain`.

        Parameters
        ----------
        gain : > 0; a scalar, or one value for each channel

        Returns
        -------
        noise : on the new scale

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.PixelNoise.of(sr.Camera.gaussian(1, noise=0.1)).scaled(4).read
        array([0.04])
        """
        return replace(self, shot=self.shot * np.sqrt(gain), read=self.read * gain)

    def averaged(self, count: float) -> Self:
        """Return the noise of the mean of `count` pixels.

        Parameters
        ----------
        count : the number of pixels

        Returns
        -------
        noise : divided by √count

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.PixelNoise.of(sr.Camera.gaussian(1, noise=0.1)).averaged(4).shot
        array([0.05])
        """
        return replace(self, shot=self.shot / np.sqrt(count), read=self.read / np.sqrt(count))


def reorder_noise_channels(noise: PixelNoise, channels: NDArray) -> PixelNoise:
    if len(noise.channels) != len(channels):
        raise ValueError(
            f"noise must have the {len(channels)} channels of the responses; got "
            f"{len(noise.channels)}. Check that both come from the same camera."
        )
    indices = xr.DataArray(np.arange(len(channels)), {"channel": channels})
    order = np.argsort(match_channels(indices, noise.channels, "noise").values)
    correlation = noise.correlation[np.ix_(order, order)]
    return PixelNoise(noise.shot[order], noise.read[order], correlation, channels)


def draw_noise(noise: PixelNoise, responses: Array, rng: np.random.Generator) -> Array:
    normals = rng.standard_normal(responses.shape) @ np.linalg.cholesky(noise.correlation).T
    return np.sqrt(noise.variance(responses)) * normals


def _fit_shot_and_read_noise(levels: Array, variances: Array) -> Array:
    """Fit variance = shot² · level + read² to one channel, by reweighted least squares.

    Residuals are relative, and a textured patch, whose variance is too high, gets less weight.
    """
    if not (variances.any() and levels.any()):
        return np.array([0, np.sqrt(variances.mean())])
    terms = np.column_stack([levels, np.ones_like(levels)])
    weights = np.full(len(levels), 1 / variances.mean())
    for _ in range(8):
        weighted, targets = terms * weights[:, None], variances * weights
        scales = weighted.max(axis=0)
        coefficients = np.linalg.lstsq(weighted / scales, targets)[0] / scales
        if coefficients.min() < 0:  # refit with the other term only
            mask = np.eye(2)[int(coefficients[0] < 0)]
            coefficients = mask * (targets @ weighted) / (weighted**2).sum(axis=0)
        expected = terms @ coefficients + 1e-3 * variances.mean()
        weights = 1 / np.maximum(expected, variances / 2)
    return np.sqrt(coefficients)
