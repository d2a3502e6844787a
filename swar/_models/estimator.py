"""scikit-learn's protocol for options, without the second that importing it takes."""

import inspect
from typing import Any, Self


class Estimator:
    """A subclass's `__init__` stores each option unchanged under its own name."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: option.default for name, option in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the model's options.

        Parameters
        ----------
        deep : bool, default True
            Taken for scikit-learn's sake. No option is itself a model, so it changes nothing.

        Returns
        -------
        dict
            The options by name.
        """
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: object) -> Self:
        """Change options. All but `n_jobs` take effect at the next fit.

        Parameters
        ----------
        **params
            The new values, by the names that the constructor takes.

        Returns
        -------
        Recommender
            This model.
        """
        names = self._defaults()
        for name in params:
            if name not in names:
                raise ValueError(
                    f"{type(self).__name__} has no option {name!r}; it has {', '.join(names)}"
                )
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        """`check_is_fitted` and the like ask for these."""
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def __repr__(self) -> str:
        changed = [f"{name}={getattr(self, name)!r}" for name in self._changed_options()]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _changed_options(self) -> list[str]:
        defaults = self._defaults()
        return [name for name in defaults if repr(getattr(self, name)) != repr(defaults[name])]
