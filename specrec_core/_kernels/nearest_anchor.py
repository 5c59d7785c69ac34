"""Prediction kernel of A+: a nearest-anchor search, then that anchor's operator."""

import numpy as np
from numpy.typing import NDArray

from specrec_core._kernels.jit import compiled
from specrec_core.equations import Array


@compiled
def apply_nearest_operator(
    anchors: Array, rankings: NDArray[np.uint16], operators: Array, responses: Array, out: Array
) -> None:
    """Multiply each response by its nearest anchor's operator.

    `rankings[a]` lists all anchors by ascending distance from anchor `a`.
    """
    # Orchard's exact search, starting from the previous pixel's anchor. A candidate more than twice
    # as far from the current nearest anchor as the pixel is cannot be nearer, so it ends the scan.
    channel_count, width = operators.shape[1:]
    estimate = np.empty(width)
    nearest = 0
    for i in range(len(out)):
        squared_norm, nearest_dot = 0.0, 0.0
        for channel in range(channel_count):
            squared_norm += responses[i, channel] ** 2
            nearest_dot += responses[i, channel] * anchors[nearest, channel]
        rank = 1
        while rank < len(anchors) and squared_norm > 0:
            candidate = rankings[nearest, rank]
            anchor_cosine, candidate_dot = 0.0, 0.0
            for channel in range(channel_count):
                anchor_cosine += anchors[candidate, channel] * anchors[nearest, channel]
                candidate_dot += anchors[candidate, channel] * responses[i, channel]
            if candidate_dot > nearest_dot:
                nearest, nearest_dot, rank = int(candidate), candidate_dot, 1
            elif (
                nearest_dot > 0
                and anchor_cosine * squared_norm < 2 * nearest_dot * nearest_dot - squared_norm
            ):
                break
            else:
                rank += 1
        estimate[:] = 0.0
        for channel in range(channel_count):
            for band in range(width):
                estimate[band] += responses[i, channel] * operators[nearest, channel, band]
        for band in range(width):
            out[i, band] = estimate[band]
