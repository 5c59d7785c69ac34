"""Each lesson runs with its answers, and what its prose says is true of what it computed."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

LESSONS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
CLAIMS = {
    "1": {
        "blind in 28 directions": "31 - np.linalg.matrix_rank(s) == 28",
        "exactly the same response": "np.allclose(*camera.capture(pair).values)",
        "more than 95% of the energy of 1,167": "share[2] > 0.95 and len(plants) == 1167",
        "In 24": "blind == 24",
        "Fewer than 20": "distinct < 20",
    },
    "2": {
        "RMS error under 0.02": "leaf_error < 0.02",
        "the chart itself rises": "gain['cie99'] > 0 > gain['aces190']",
        "the ColorChecker gets worse": "gain['colorchecker24'] < 0 and gain.idxmax() == 'soils'",
        "fewer than 30 of the 190": "(study.counts[20] > 0).sum() < 30",
        "help them more": "on_leaves['flowers'] > max(on_leaves['cie99'], 0)",
        "It rises on average": "drifting[-1] > drifting[0]",
    },
    "3": {
        "zero, to rounding": "sr.colour_fidelity(model, coffee, camera).max() < 1e-3",
        "Each larger γ below costs more": "list(price.values()) == sorted(price.values())",
        "error by more than a tenth": "spectral[1e-6] < 0.9 * spectral[0]",
        "more than 0.5 ΔE on average, and by less than 0.01": "before > 0.5 and after < 0.01",
        "The root-polynomial's.": "shift['RPR6'] < 1e-6 and shift['PR6'] > 1e-3",
        "never moves away": "(exact_rms <= plain_rms + 1e-6).all()",
    },
    "4": {
        "within 2 ΔE": "relit_error < 2",
        "cannot tell them apart": "camera.capture(metamers).std('draw').max() < 1e-5",
        "between 85% and 95%": "0.85 < coverage(model, flowers) < 0.95",
        "flags far more": "flagged[0] > 0.2 + flagged[1]",
        "Well under 90%": "unlike < 0.75",
        "falls by more than half": "seven_error < relit_error / 2",
    },
    "5": {
        "by less than 1%": "abs(seven[10] / seven[16] - 1) < 0.01",
        "more than halves without noise": "ratios[0] < 0.5 < ratios[1]",
        "but by less than on the half": "0 < design.gain[1] < design.gain[0]",
        "Neither extreme": "min(budget, key=budget.get) in (6, 8)",
    },
    "6": {
        "RMS error is under 0.03": "check.rmse.mean() < 0.03",
        "so is the cube": "cube.chunks",
        "The error grows": "uneven_rms > check.rmse.mean()",
    },
    "7": {
        "by more than a fifth": "table['mean']['mine'] < 0.8 * table['mean']['pseudo-inverse']",
        "every method does worse": "(unseen.rmse.mean('patch') > result.rmse.mean('patch')).all()",
        "as PDF": "open('my-method.pdf', 'rb').read(5) == b'%PDF-'",
        "Five.": "ranking.index[0] == '5'",
        "Yes, apart from rounding": "fidelity < 0.1",
    },
}


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_lesson_runs_and_its_claims_hold(path, tmp_path):
    lesson = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in lesson.cells)
    prose = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "markdown")
    code = "\n".join(cell.source for cell in lesson.cells if cell.cell_type == "code")
    assert "equations." in code and "hv." in code
    checks = re.findall(r"```python\n(.*?)```", prose, re.DOTALL)
    for claim, check in CLAIMS[path.name[0]].items():
        assert claim in prose
        checks.append(f"assert {check}, {claim!r}")
    lesson.cells += map(nbformat.v4.new_code_cell, checks)
    NotebookClient(lesson, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in lesson.cells for output in cell.get("outputs", [])]
    assert not any("not found" in output.get("text", "") for output in outputs)  # by `??`
    problems = [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    assert [problem.get("evalue") or problem.get("text") for problem in problems] == []
