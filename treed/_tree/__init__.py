"""The single tree: its sampler, the trees sampled, their reports and the estimators."""
