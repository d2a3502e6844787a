"""What is known of items or users beside the log, as the package's own code reads it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from swar._common.warning import warn
from swar._data.ids import MISSING, IdColumn, Ids
from swar._data.schema import Schema

MAX_WEIGHT = 1e9
FEW_OF_EITHER, FEW_OF_THE_LOG = 0.5, 0.1  # shares of ids, below which a table hardly matches


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """An entry for each cell, list member or word. One with no value and no number is a blank.

    Numbers are kept as they are, so that their bands follow the table as it grows.
    """

    owner: IdColumn
    column: IdColumn
    value: IdColumn  # text, or MISSING
    number: np.ndarray  # NaN outside numeric columns
    weight: np.ndarray  # 0 to MAX_WEIGHT

    def select(self, entries: np.ndarray) -> AttributeTable:
        return AttributeTable(
            self.owner.select(entries),
            self.column.select(entries),
            self.value.select(entries),
            self.number[entries],
            self.weight[entries],
        )

    def concat(self, more: AttributeTable) -> AttributeTable:
        return AttributeTable(
            self.owner.concat(more.owner),
            self.column.concat(more.column),
            self.value.concat(more.value),
            np.concatenate([self.number, more.number]),
            np.concatenate([self.weight, more.weight]),
        )

    def updated(self, more: AttributeTable) -> AttributeTable:
        """The ids of `more` take its values in the columns that it has, and keep their others."""
        replaced = self.owner.is_in(more.owner.ids.values)
        replaced &= self.column.is_in(more.column.ids.values)
        return self.select(~replaced).concat(more)

    def warn_of_mismatch(self, logged: Ids) -> None:
        listed = self.owner.ids
        in_table = logged.mask(listed.values)
        count, role = np.count_nonzero(in_table), logged.role
        enough = max(FEW_OF_EITHER * min(len(logged), len(listed)), FEW_OF_THE_LOG * len(logged))
        if count < enough:
            in_log = logged.lookup(listed.values) != MISSING
            warn(
                f"{role}_attributes describe only {count:,} of the log's {len(logged):,} {role}s; "
                f"check that both write their ids alike: the log has "
                f"{logged.values.item(in_table.argmin())!r}, and the attributes have "
                f"{listed.values.item(in_log.argmin())!r}"
            )


class SideTables(NamedTuple):
    """The attributes that go with a log."""

    items: AttributeTable | None = None
    users: AttributeTable | None = None

    def updated(self, more: SideTables) -> SideTables:
        return SideTables(
            *(
                old.updated(new) if old and new else old or new
                for old, new in zip(self, more, strict=True)
            )
        )

    def or_else(self, others: SideTables) -> SideTables:
        return SideTables(self.items or others.items, self.users or others.users)

    def widened(self, schema: Schema) -> Schema:
        """With the ids that have only attributes."""
        return schema._replace(
            users=schema.users.union(self.users.owner.ids) if self.users else schema.users,
            items=schema.items.union(self.items.owner.ids) if self.items else schema.items,
        )

    def without_users(self, users: np.ndarray) -> SideTables:
        if self.users is None:
            return self
        kept = ~self.users.owner.is_in(users)
        return self._replace(users=self.users.select(kept) if kept.any() else None)


NO_TABLES = SideTables()
