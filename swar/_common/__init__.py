"""Private plumbing that swar and treed share."""
