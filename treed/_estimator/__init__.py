"""What every estimator shares: options, the steps of a fit, and the methods that predict."""
