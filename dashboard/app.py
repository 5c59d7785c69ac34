"""The dashboard, for `panel serve dashboard/app.py --address 127.0.0.1`."""

from specrec_dashboard.serving import create_session_view

create_session_view().servable(title="specrec")
