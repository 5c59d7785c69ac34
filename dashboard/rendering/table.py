"""A HoloViews Table as HTML. Bokeh's DataTable is not accessible, and needs another script."""

from html import escape

import holoviews as hv

_STYLE_COLUMNS = "colour", "bar"


def format_table(table: hv.Table) -> str:
    """Return the value dimensions as columns, of which the first names each row.

    Optional dimensions `colour` and `bar` draw a bar behind the name, as a fraction of its cell.
    """
    name, *measures = (column for column in table.vdims if column.name not in _STYLE_COLUMNS)
    rows = []
    for row in table.dframe().to_dict("records"):
        style = f"--colour: {row.get('colour', 'transparent')}; --bar: {row.get('bar', 0):.1%}"
        cells = [f'<th scope="row" style="{escape(style)}">{escape(str(row[name.name]))}</th>']
        for measure in measures:
            value, text = str(row[measure.name]), measure.pprint_value(row[measure.name])
            cells.append(f'<td data-value="{escape(value)}">{escape(text)}</td>')
        rows.append(f"<tr>{''.join(cells)}</tr>")
    headings = "".join(
        f'<th scope="col"><button type="button">{escape(column.label)}</button></th>'
        for column in (name, *measures)
    )
    return f"<table><thead><tr>{headings}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
