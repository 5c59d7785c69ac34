"""Tables that compare the papers' published values with the reproduced values."""

import numpy as np
import pandas as pd
import xarray as xr

from specrec_core import improvement

# Ribés and Schmitt, Tables 1–3: the error with no bootstrap, after one round and after five.
PUBLISHED_BOOTSTRAP_ERRORS = {
    "MacbethDC": {0: 0.0001884, 1: 0.0002069, 5: 0.0003009},
    "Kremer": {0: 0.001081, 1: 0.000744, 5: 0.0005168},
    "Selected Artists": {0: 0.0006915, 1: 0.0004822, 5: 0.0003467},
    "Restoration": {0: 0.0006445, 1: 0.0003969, 5: 0.0002742},
    "Munsell": {0: 0.0001538, 1: 0.0001326, 5: 0.0001141},
    "Pine Tree": {0: 0.0010293, 1: 0.0006592, 5: 0.0003194},
}
# Ribés and Schmitt, Table 4: the training, the averaged test and the non-averaged test set.
PUBLISHED_CHART_ERRORS = {
    "pseudoinverse": (0.010225, 0.014875, 0.015390),
    "pca": (0.010770, 0.015380, 0.015878),
    "non-averaged": (0.010225, 0.014741, 0.015258),
    "bootstrap-on-test": (0.010878, 0.014594, 0.015176),
}
# Lin, Table 3: the mean and the 99th percentile, each with its deviation across images.
PUBLISHED_FIDELITY_ERRORS = {
    "LR": ((0.69, 0.18), (3.76, 0.73)),
    "PR6": ((1.21, 2.14), (13.96, 23.91)),
    "RPR6": ((0.83, 0.59), (4.35, 3.71)),
    "A+": ((0.00, 0.00), (0.00, 0.04)),
    "HSCNN-R": ((1.73, 0.69), (7.83, 4.23)),
}

type Cells = dict[str, dict[tuple[str, str], str]]


def build_bootstrap_table(study: xr.Dataset, rounds: int) -> pd.DataFrame:
    """Return the errors of `bootstrap_tables` at round 0 and at `rounds`, in units of 0.0001."""
    rows: Cells = {}
    for name in study["dataset"].values:
        reproduced = study.sel(dataset=name)
        published = PUBLISHED_BOOTSTRAP_ERRORS[paper_name := reproduced["stands_for"].item()]
        before, gain = (
            reproduced["mse"].sel(round=0).mean(),
            reproduced["improvement"].sel(round=rounds),
        )
        rows[f"{paper_name} ({reproduced['role'].item()})"] = {
            ("Paper", "Before"): f"{1e4 * published[0]:.2f}",
            ("Paper", "After"): f"{1e4 * published[rounds]:.2f}",
            ("Paper", "Gain, %"): f"{improvement(published[0], published[rounds]):+z.0f}",
            ("Ours", "Set"): str(name),
            ("Ours", "Before"): f"{1e4 * before:.2f}",
            ("Ours", "After"): f"{1e4 * reproduced['mse'].sel(round=rounds).mean():.2f}",
            ("Ours", "Gain, %"): f"{gain.mean():+z.0f} ± {gain.std():.0f}",
            ("Ours", "Pooling's gain, %"): f"{improvement(before, reproduced['pooled']):+z.0f}",
        }
    return _to_dataframe(rows)


def build_chart_table(studies: dict[str, xr.Dataset]) -> pd.DataFrame:
    """Return Ribés and Schmitt's Table 4, with a column group for each `chart_study`."""
    rows: Cells = {}
    for method, row_title in next(iter(studies.values()))["title"].to_series().items():
        published, cells = PUBLISHED_CHART_ERRORS.get(method), rows.setdefault(row_title, {})
        for column, name in enumerate(("Train", "Test", "Pixels")):
            cells["Paper", name] = f"{published[column]:.4f}" if published else "–"
        for title, study in studies.items():
            errors = study["mae"].sel({"method": method}).transpose("set", "seed").values
            for name, runs in zip(("Train", "Test", "Pixels"), errors, strict=True):
                spread = f" ± {runs.std():.4f}" if runs.min() < runs.max() else ""
                cells[title, name] = f"{runs.mean():.4f}{spread}"
    return _to_dataframe(rows)


def build_fidelity_table(study: xr.Dataset) -> pd.DataFrame:
    """Return Lin's Table 3 for the first seed of a `lin_study`, with the range over seeds."""
    rows: Cells = {}
    for method in study["method"].values:
        reproduced, cells = study.sel({"method": method}), rows.setdefault(str(method), {})
        first_seed = reproduced.isel(seed=0)
        measured = zip(first_seed["average"].values, first_seed["deviation"].values, strict=True)
        published = PUBLISHED_FIDELITY_ERRORS.get(method, [(np.nan, np.nan)] * 2)
        for source, pairs in (("Paper", published), ("Ours", measured)):
            for name, (mean, deviation) in zip(("Mean ΔE", "99th percentile"), pairs, strict=True):
                cells[source, name] = f"{mean:.2f} ± {deviation:.2f}".replace("nan ± nan", "–")
        cells["Ours", "γ"] = f"{first_seed['gamma']:g}".replace("nan", "–")
        cells["Ours", "Validation MRAE"] = f"{first_seed['mrae']:.3f}"
        cells["Ours", "Mean ΔE at γ = 1"] = f"{reproduced['at_gamma_one']:.2f}".replace("nan", "–")
        if (seed_count := study.sizes["seed"]) > 1:
            means = reproduced["average"].sel(statistic="mean")
            errors = reproduced["mrae"]
            title = f"{seed_count} seeds"
            cells[title, "Mean ΔE"] = f"{means.min():.2f}–{means.max():.2f}"
            cells[title, "MRAE"] = f"{errors.min():.3f}–{errors.max():.3f}"
    return _to_dataframe(rows)


def _to_dataframe(rows: Cells) -> pd.DataFrame:
    columns = pd.MultiIndex.from_tuples(next(iter(rows.values())))
    return pd.DataFrame([list(cells.values()) for cells in rows.values()], list(rows), columns)
