"""Writers that package cubes or spectra as a single file for download."""

import zipfile
from pathlib import Path

import numpy as np
import xarray as xr

import specrec_core as sr
from specrec_core._utils.progress import report_progress

_MAX_CUBE_BYTES = 4 * 10**9
_CHUNK_BYTES = 2**23


def write_cubes(cubes: dict[str, xr.DataArray], path: Path) -> Path:
    """Write each cube to `path`, with its key appended to the stem, and return the file to send.

    Several files or a directory are packed into a zip archive.
    """
    if (size := sum(4 * cube.size for cube in cubes.values())) > _MAX_CUBE_BYTES:
        raise ValueError(
            f"The cubes total {size / 1e9:.1f} GB, over the limit of {_MAX_CUBE_BYTES / 1e9:g} GB "
            "for a download. Download the model, and run `specrec reconstruct`, which has no limit."
        )
    for key, cube in cubes.items():
        sr.write_cube(cube, path.with_stem(path.stem + key))
    files = sorted(file for file in path.parent.rglob("*") if file.is_file())
    return path if files == [path] else _move_into_zip(files, path.with_suffix(".zip"))


def write_point_and_region_spectra(
    spectra: xr.Dataset, regions: xr.Dataset | None, path: Path
) -> None:
    """Write the points' `spectra` and bounds, then the means and deviations of `regions`.

    A point's name states whether it is unfamiliar or clipped.
    """
    names = spectra["patch"].values.astype(object)
    for flag in ("unfamiliar", "clipped"):
        if flag in spectra:
            names[spectra[flag].values] += f", {flag}"
    suffixes = {"estimate": "", "lower": ", 90% lower bound", "upper": ", 90% upper bound"}
    rows = [
        spectra[key].assign_coords(patch=names + suffix)
        for key, suffix in suffixes.items()
        if key in spectra
    ]
    if regions is not None:
        counts = enumerate(regions["pixels"].values, len(names) + 1)
        names = np.array([f"{n} (region of {count} pixels)" for n, count in counts], object)
        for key, suffix in {"mean": ", mean", "std": ", standard deviation"}.items():
            rows.append(regions[key].rename(region="patch").assign_coords(patch=names + suffix))
    table = xr.concat([row.reset_coords(drop=True) for row in rows], "patch")
    sr.write_spectra(table.assign_attrs(spectra.attrs), path)


def _move_into_zip(files: list[Path], path: Path) -> Path:
    total_bytes, written_bytes = sum(file.stat().st_size for file in files), 0
    with zipfile.ZipFile(path, "w") as archive:
        for file in files:
            entry = zipfile.ZipInfo.from_file(file, file.relative_to(path.parent))
            with file.open("rb") as source, archive.open(entry, "w") as target:
                while chunk := source.read(_CHUNK_BYTES):
                    written_bytes += target.write(chunk)
                    report_progress("Zipping", written_bytes / total_bytes)
            file.unlink()
    return path
