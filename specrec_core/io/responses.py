"""Reader for tables of camera responses."""

from pathlib import Path

import xarray as xr

from specrec_core.io.checks import FilePath, check_option, wrap_read_errors
from specrec_core.io.metadata import build_source_attrs
from specrec_core.io.names import sort_rgb_channels
from specrec_core.io.scaling import parse_scale
from specrec_core.io.tables.backends import RESPONSE_BACKENDS, read_table
from specrec_core.io.tables.source import TableSource


def read_responses(
    path: FilePath,
    *,
    scale: str | float | None = None,
    orientation: str | None = None,
    channels: str | None = None,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> xr.DataArray:
    """Read a table of linear camera responses from text, Excel or CGATS.

    Columns of positions, standard deviations, Lab and XYZ are left out.

    Parameters
    ----------
    path : str or path
    scale : {"fraction", "percent"} or float, optional
        A divisor. By default values are kept as stored.
    orientation : {"rows", "columns"}, optional
        Whether each row or each column is a patch.
    channels : str, optional
        The headings to read, as in "R,G,B".
    sheet, decimal, encoding : optional
        As in `read_spectra`.

    Returns
    -------
    DataArray (patch, channel)
        Patches are named as `read_spectra` names them. `attrs["inferred"]` lists the channels.

    Examples
    --------
    >>> import specrec_core as sr
    >>> from pathlib import Path
    >>> _ = Path("a.csv").write_text("patch,R,G,B\\nred,200,30,20\\ngrey,90,90,90")
    >>> sr.read_responses("a.csv").sel(patch="red").values
    array([200.,  30.,  20.])
    """
    path = Path(path)
    source_attrs = build_source_attrs(**locals())
    source = TableSource(path, orientation, sheet, decimal, encoding, channels=channels)
    with wrap_read_errors(path):
        check_option("orientation", orientation, ("rows", "columns"))
        responses = read_table(RESPONSE_BACKENDS, source)
        responses.values /= 1 if scale is None else parse_scale(scale)
    responses = responses if channels else sort_rgb_channels(responses)
    inferred = "; ".join([responses.attrs["inferred"], *source.notes])
    return responses.assign_attrs(source_attrs, inferred=inferred)
