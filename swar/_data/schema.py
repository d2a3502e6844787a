"""What is known of a log without its rows: enough to check options and to name results."""

from typing import Any, NamedTuple

from swar._data.ids import MISSING, Codes, Ids


class Schema(NamedTuple):
    users: Ids
    items: Ids
    events: Ids | None
    last_time: Any  # a NumPy date or number; None without times

    @property
    def event_count(self) -> int:
        return 1 if self.events is None else len(self.events)

    def event_codes(self, events: Any, option: str) -> Codes:
        """The codes of the event types that an option names. One that the log lacks raises."""
        if self.events is None:
            raise ValueError(
                f"{option}={events!r} needs event types, but the log has none; "
                "name their column as event (--event-col)"
            )
        codes = self.events.lookup(events)
        if not len(codes) or (codes == MISSING).any():
            known = self.events.values[:20].tolist()
            raise ValueError(f"{option}={events!r} must name event types of the log: {known}")
        return codes
