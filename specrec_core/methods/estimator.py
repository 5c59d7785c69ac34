"""Parameter access by name, as scikit-learn's `clone` and `GridSearchCV` require."""

from inspect import signature
from typing import Any, Self


def get_constructor_arguments(instance: object) -> dict[str, Any]:
    """Return the constructor's arguments, which `instance` stores under the same names."""
    return {
        name: getattr(instance, name)
        for name, parameter in signature(type(instance)).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


class Estimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters, as in scikit-learn.

        Parameters
        ----------
        deep : bool
            Whether to add the parameters of a wrapped method, such as `method__gamma`.

        Returns
        -------
        parameters : dict
            By name.

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.Bootstrap(sr.Polynomial(degree=2)).get_params()["method__degree"]
        2
        """
        parameters = get_constructor_arguments(self)
        for name, value in list(parameters.items()):
            if deep and hasattr(value, "get_params") and not isinstance(value, type):
                parameters |= {
                    f"{name}__{key}": nested_value
                    for key, nested_value in value.get_params().items()
                }
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters in place. They take effect at the next `fit`.

        Parameters
        ----------
        **parameters
            Named as by `get_params`.

        Returns
        -------
        self

        Examples
        --------
        >>> import specrec_core as sr
        >>> sr.Polynomial().set_params(degree=3).label
        'PR3'
        """
        parameter_names = get_constructor_arguments(self)
        # A new wrapped method is set before its nested parameters.
        for key in sorted(parameters, key=lambda key: key.count("__")):
            name, _, nested_key = key.partition("__")
            if name not in parameter_names:
                raise ValueError(
                    f"{type(self).__name__} has no parameter {name!r}. "
                    f"It has {', '.join(parameter_names) or 'none'}."
                )
            if nested_key:
                getattr(self, name).set_params(**{nested_key: parameters[key]})
            else:
                setattr(self, name, parameters[key])
        return self

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so it is installed.
        from sklearn.utils import RegressorTags, Tags, TargetTags

        targets = TargetTags(required=True, multi_output=True, single_output=False)
        return Tags("regressor", targets, regressor_tags=RegressorTags())
