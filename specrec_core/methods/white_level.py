"""Estimate of the scale of the responses, which may be 0–1, raw counts or any other unit."""

import numpy as np

from specrec_core import equations
from specrec_core.methods.pairs import Pairs

_MAX_SAMPLES = 1_000
_RELATIVE_PENALTY = 1e-5  # times the spectra's total power; suppresses noise in the sensitivities


def estimate_white_level(training: Pairs) -> float:
    """Return the strongest channel's response to a perfect white. It is 1 for a `Camera`.

    It is proportional to the responses, so dividing by it removes their scale.
    """
    training = training.subsample(_MAX_SAMPLES)
    spectra, responses = training.spectra, training.responses
    penalty = _RELATIVE_PENALTY * float((spectra**2).sum())
    sensitivities = equations.pseudoinverse(spectra, responses, penalty)
    peak = np.abs(spectra).max()
    white = 1 if 0.1 < peak < 2 else peak  # radiance may come in any unit
    level = max(white * sensitivities.sum(axis=0).max(), np.abs(responses).mean())
    return 1.0 if level == 0 or abs(level - 1) < 0.03 else float(level)
