"""Generation of the Python script that rebuilds a figure."""

from collections.abc import Callable
from operator import getitem
from typing import Any

import specrec_core
from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.server.calls import Call, Given

_NAMESPACES = {"sr": specrec_core, "experiments": experiments, "plots": plots}
_IMPORTS = """import specrec_core as sr
from specrec_core import experiments
from specrec_dashboard import plots
from specrec_dashboard.notebook import start_notebook

start_notebook()
"""


def generate_script(call: Call) -> str:
    """Return a script whose last line is `call`."""
    names: dict[Call | Given, str] = {}
    lines = [_IMPORTS]

    def format_expression(value: Any, variable_name: str) -> str:
        if isinstance(value, tuple) and any(isinstance(i, Call | Given) for i in value):
            return "[" + ", ".join(format_expression(item, variable_name) for item in value) + "]"
        if not isinstance(value, Call | Given):
            return repr(value)
        if value not in names:
            origin = value.code if isinstance(value, Given) else value
            text = origin if isinstance(origin, str) else format_call(origin)
            count = sum(name.rstrip("_0123456789") == variable_name for name in names.values())
            names[value] = f"{variable_name}_{count + 1}" if count else variable_name
            lines.append(f"{names[value]} = {text}")
        return names[value]

    def format_call(call: Call) -> str:
        arguments = [format_expression(value, "result") for value in call.args]
        arguments += [
            f"{key}={format_expression(value, key)}" for key, value in call.kwargs.items()
        ]
        if call.function is getitem:
            return "{}[{}]".format(*arguments)
        name, joined = _get_public_name(call.function), ", ".join(arguments)
        return f"{name}({joined})" if len(name + joined) < 80 else f"{name}(\n    {joined},\n)"

    last = format_call(call)
    return "\n".join([*lines, last])


def _get_public_name(function: Callable) -> str:
    owner = function.__qualname__.split(".")[0]
    prefix = next(prefix for prefix, module in _NAMESPACES.items() if hasattr(module, owner))
    return f"{prefix}.{function.__qualname__}"
