"""Notice that replaces the Filters slider while the selected camera has fixed filters."""

from typing import Any

from specrec_dashboard.state.settings import DESIGNED, GAUSSIAN, Settings
from specrec_dashboard.widgets.controls import Control, create_button


def create_camera_notice(settings: Settings) -> Control:
    reset_button = create_button(
        "Back to Gaussian filters", lambda: settings.param.update(camera=GAUSSIAN)
    )
    notice = Control(reset_button, "", "camera-notice")

    def update_notice(*_: Any) -> None:
        camera_name = "your design" if settings.camera == DESIGNED else settings.camera
        notice.show_status(f"The filters are those of {camera_name}.")
        notice.visible = settings.camera != GAUSSIAN and "filters" not in settings.hide

    update_notice()
    settings.param.watch(update_notice, ["camera", "hide"])
    return notice
