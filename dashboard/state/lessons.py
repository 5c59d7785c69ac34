"""Built-in lessons: a page, its settings, the controls to leave out, and a task."""

from dataclasses import dataclass
from urllib.parse import parse_qsl


@dataclass(frozen=True)
class Lesson:
    title: str
    query: str
    task: str

    @property
    def values(self) -> dict[str, str]:
        """Its page and settings, as query parameters."""
        return dict(parse_qsl(self.query))


LESSONS = {
    "filters": Lesson(
        "How many filters?",
        "page=bootstrap&filters=3&hide=gamma,more",
        "Add filters one at a time. When do the spectra stop improving? Try again at 6 bits.",
    ),
    "selection": Lesson(
        "Fooled by the selection set",
        "page=bootstrap&iterations=1&hide=gamma,more",
        "Raise the iterations. Which curve gains most, and why is that curve no evidence?",
    ),
    "gamma": Lesson(
        "The price of γ",
        "page=fidelity&ridge=0&hide=exposure,exact,more",
        "Raise γ from 0. Which method loses its colour first? Is its spectral error better for it?",
    ),
    "exposure": Lesson(
        "Change the exposure",
        "page=fidelity&image=rocket&ridge=1&hide=more",
        "Move the exposure to each end. Which maps do not change? Then switch on exact colour.",
    ),
    "metamers": Lesson(
        "One colour, many spectra",
        "page=light&lamp=D65&hide=more",
        "Tap a petal, then change the lamp. Under which lamps do its metamers part most?",
    ),
}
