"""Fast versions of `equations.polynomial_features` and `root_polynomial_features`.

A set of terms is compiled to a short program in which each term costs one multiplication.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from math import comb, lcm

import numpy as np
from numpy.typing import NDArray

from specrec_core.equations import Array, polynomial_exponents

MAX_TERMS = 1_000

type Exponents = tuple[Fraction, ...]


@dataclass(frozen=True, eq=False)
class Features:
    exponents: tuple[Exponents, ...]  # (term, channel); the first terms are the channels
    program: NDArray[np.int64]  # instructions for `run_program`

    def expand(self, responses: Array) -> Array:
        """Return Φ, as (sample, term)."""
        from specrec_core._kernels.polynomial_terms import run_program

        slots = np.empty((len(self.program) + responses.shape[1], len(responses)))
        slots[: responses.shape[1]] = responses.T
        run_program(self.program, slots)
        return slots[: len(self.exponents)].T


def count_terms(channel_count: int, degree: int) -> int:
    """Return the number of polynomial terms. A root-polynomial has fewer."""
    return comb(channel_count + degree, degree) - 1


@lru_cache(maxsize=64)
def compile_features(channel_count: int, degree: int, root: bool = False) -> Features:
    """Compile the monomials of degrees 1 to `degree`. `root` takes the d-th root of degree d."""
    from specrec_core._kernels.polynomial_terms import PRODUCT, ROOT, SQUARE_ROOT
    from specrec_core._kernels.roots import MAX_ROOT_DEGREE

    if degree not in range(1, MAX_ROOT_DEGREE + 1):
        raise ValueError(f"degree must be an integer from 1 to {MAX_ROOT_DEGREE}; got {degree}.")
    degree = int(degree)
    if degree > 1 and (term_count := count_terms(channel_count, degree)) > MAX_TERMS:
        raise ValueError(
            f"degree {degree} with {channel_count} channels gives {term_count:,} polynomial "
            f"terms; the limit is {MAX_TERMS:,}. Lower the degree."
        )

    terms = polynomial_exponents(channel_count, degree, root)
    slots = {term: slot for slot, term in enumerate(terms)}
    computed_slots, program = set(range(channel_count)), []

    def emit_term(factors: tuple[int, ...], divisor: int) -> int:
        """Append the instructions for (∏ factors)^(1/divisor), and return its slot."""
        exponents = (Fraction(factors.count(channel), divisor) for channel in range(channel_count))
        slot = slots.setdefault(tuple(exponents), len(slots))
        if slot not in computed_slots:
            if len(factors) == 1 and divisor % 2 == 0:
                program.append((SQUARE_ROOT, slot, emit_term(factors, divisor // 2), 0))
            elif len(factors) == 1:
                program.append((ROOT, slot, factors[0], divisor))
            else:
                operands = emit_term(factors[:-1], divisor), emit_term(factors[-1:], divisor)
                program.append((PRODUCT, slot, *operands))
            computed_slots.add(slot)
        return slot

    for term in terms:
        divisor = lcm(*(power.denominator for power in term))
        counts = [int(power * divisor) for power in term]
        emit_term(tuple(np.repeat(range(channel_count), counts).tolist()), divisor)
    return Features(tuple(terms), np.array(program, dtype=np.int64).reshape(-1, 4))
