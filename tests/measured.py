"""Loaders for measured data that may not be redistributed, independent of specrec's readers."""

import pandas as pd
import xarray as xr

import specrec_core as sr


def load_spectra(directory, *names):
    tables = [pd.read_csv(directory / "spectra" / f"{name}.csv", index_col=0) for name in names]
    sets = [
        xr.DataArray(
            table.values, {"patch": table.index.astype(str).tolist(), "wavelength": sr.VISIBLE}
        )
        for table in tables
    ]
    return sr.join_sets(sets, names)


def load_sony_camera(directory, **settings):
    table = pd.read_csv(directory / "cameras/sony_imx135.csv", index_col=0).loc[sr.VISIBLE]
    curves = xr.DataArray(table.values, {"wavelength": sr.VISIBLE, "channel": list("RGB")})
    return sr.Camera(curves, **settings)


def load_cave_radiance(directory, split):
    reflectance = xr.load_dataset(directory / f"cave/{split}_128.nc")["reflectance"]
    daylight = sr.resample(sr.load_illuminant("D65"), method="linear")
    return (reflectance * daylight).assign_attrs(quantity="radiance")
