"""Migration of saved objects from each model file format to the next.

A file stores class names, settings and learned values. To rename or add one, increment
`FORMAT_VERSION` and add a step here. The files in tests/core/io/saved_models must keep loading.
"""

from typing import Any

from specrec_core._utils.saveable import is_built_in_class
from specrec_core.serialization.calibration_migration import migrate_calibration

type Values = dict[str, Any]

_FORMAT_3_NAMES = {
    "Auto": {
        "regression_share_": "regression_weight_",
        "ceiling_": "spike_threshold_",
        "readout_": "response_to_targets_",
        "matched_": "exact_rank_",
        "matched_in_draws_": "exact_rank_in_draws_",
        "training_errors_": "training_error_model_",
        "unseen_errors_": "unseen_error_model_",
        "familiar_": "novelty_detector_",
    },
    "Perceptron": {"unit_": "response_scale_"},
}


def migrate_object(format_version: int, cls: type, settings: Values, learned: Values) -> None:
    """Update `settings` and `learned` in place. The objects nested in them are already decoded."""
    # A user's class is migrated as its nearest built-in base class, regardless of its name.
    class_name = next((base.__name__ for base in cls.__mro__ if is_built_in_class(base)), "")
    for step in (_migrate_format_1_to_2, _migrate_format_2_to_3)[format_version - 1 :]:
        step(class_name, settings, learned)


def _migrate_format_1_to_2(class_name: str, settings: Values, learned: Values) -> None:
    match class_name:
        case "PCA" if learned:  # `linear_` was a Pseudoinverse on the reduced spectra
            linear = learned.pop("linear_")
            learned.update(operator_=linear.operator_, gamma_=linear.gamma_)
            del learned["basis_"]
        case "Auto" if learned:  # format 1 has no `noise_` and no `unseen_errors_`
            network, regression = [*learned.pop("members_"), None][:2]
            weight = [*learned.pop("shares_"), 0.0][1]
            learned.update(network_=network, regression_=regression, regression_share_=weight)
            learned.update(training_errors_=learned.pop("spread_"), unseen_errors_=None)
            learned.update(familiar_=learned.pop("territory_"), noise_=None)


def _migrate_format_2_to_3(class_name: str, settings: Values, learned: Values) -> None:
    for old_name, new_name in _FORMAT_3_NAMES.get(class_name, {}).items():
        if old_name in learned:
            learned[new_name] = learned.pop(old_name)
    if "calibration_" in learned:
        learned["calibration_"] = migrate_calibration(learned["calibration_"])
