"""From an index, a formula and queries to result frames. Nothing here sees a log."""
