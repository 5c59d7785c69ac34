"""An input error with separate fields for the problem, the advice and the parameters."""

from collections.abc import Sequence


class InputError(ValueError):
    """Invalid input. Its text is `problem`, followed by `advice`.

    `problem` makes sense without Python. `advice` is for a programmer, and `parameters` names the
    arguments that resolve the problem, so that a front end can name its own controls instead.
    """

    def __init__(self, problem: str, advice: str = "", parameters: Sequence[str] = ()) -> None:
        super().__init__(problem)
        self.problem, self.advice, self.parameters = problem, advice, tuple(parameters)

    def __str__(self) -> str:
        separator = " " if self.problem.endswith((".", "?")) else "; "
        return separator.join(filter(None, (self.problem, self.advice)))
