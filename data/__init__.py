"""The built-in data. README.md in this directory gives the sources and licences."""

from functools import cache
from pathlib import Path

import pandas as pd
import xarray as xr

DATA_DIRECTORY = Path(__file__).parent


@cache
def load_builtin_table(name: str, rows: str, columns: str) -> xr.DataArray:
    """Read `name`.csv once, as a read-only array with the dimensions `rows` and `columns`."""
    table = pd.read_csv(DATA_DIRECTORY / f"{name}.csv", index_col=0)
    labels = {rows: table.index.tolist(), columns: table.columns.tolist()}
    labels["wavelength"] = [round(float(label)) for label in labels["wavelength"]]
    values = table.to_numpy(float, copy=True)
    values.flags.writeable = False
    return xr.DataArray(values, coords=labels, dims=(rows, columns))
