"""What every fitted model knows, whatever its kind: its columns and its response."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swar._common.frames import listed
from swar._common.options import check_flag
from treed._arrays import LEAST_PROBABILITY, Floats
from treed._data.design import Design, Values
from treed._families.family import Family
from treed._families.links import Link


@dataclass(frozen=True, eq=False)
class Schema:
    """The base of each kind's fitted contents."""

    family: Family
    response_name: str
    classes: NDArray[Any] | None
    design: Design

    def __getstate__(self) -> dict[str, Any]:
        """Cached properties stay out of a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def schema_fields(self) -> dict[str, Any]:
        """For the constructor of a subclass."""
        return {field.name: getattr(self, field.name) for field in fields(Schema)}

    @property
    def n_outputs(self) -> int:
        """How many linear predictors a row has."""
        return len(self.labels) if self.family.has_output_per_class else 1

    @property
    def labels(self) -> list[Any]:
        return [] if self.classes is None else self.classes.tolist()

    def class_position(self, of_class: object) -> int:
        if of_class not in self.labels:
            raise ValueError(f"of_class must be one of {listed(self.labels)}, not {of_class!r}")
        return self.labels.index(of_class)

    def check_exponentiate(self, exponentiate: object) -> bool:
        if check_flag("exponentiate", exponentiate) and not self.link.is_exponent:
            raise ValueError(
                f"exponentiate needs a log or logit link, which family={self.family.name!r} lacks"
            )
        return bool(exponentiate)

    def read(self, X: Any, reader: str) -> Values:
        """Check new rows, on behalf of the class named `reader`."""
        return self.checked(self.design.read(X, reader))

    def checked(self, values: Values) -> Values:
        if self.link.is_exponent:
            self.design.check_log_offset(values)
        return values

    def predictions(self, means: Floats, values: Values) -> Floats:
        """From (rows, outputs): (rows,) mean responses, or (rows, classes) probabilities."""
        if self.classes is None:
            return self.family.in_units(means, values.trials)[:, 0]
        means = np.clip(means, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return means if self.family.has_output_per_class else np.column_stack([1 - means, means])
