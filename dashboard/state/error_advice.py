"""Formats an InputError with a front end's advice in place of its advice for Python."""

from collections.abc import Mapping

from specrec_core._utils.errors import InputError

# For the parameters that neither a control nor an option can set.
_COMMON_ADVICE = {"channel": "if they are the same, give them the same names in both files"}


def format_input_error(error: InputError, advice: Mapping[str, str]) -> str:
    """Return `error.problem`, followed by the entry of `advice` for each of its parameters.

    >>> from specrec_core._utils.errors import InputError
    >>> from specrec_dashboard.state.error_advice import format_input_error
    >>> error = InputError("a.csv: the values reach 3", "set scale=", ["scale"])
    >>> format_input_error(error, {"scale": "set Scale"})
    'a.csv: the values reach 3; set Scale'
    """
    advice = _COMMON_ADVICE | dict(advice)
    instructions = dict.fromkeys(advice[name] for name in error.parameters if name in advice)
    if not (text := ", or ".join(instructions)):
        return error.problem
    if error.problem.endswith((".", "?")):
        return f"{error.problem} {text[0].upper()}{text[1:]}."
    return f"{error.problem}; {text}"
