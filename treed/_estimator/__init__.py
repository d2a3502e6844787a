"""What every estimator shares: options, the fit's steps, prediction methods and the lift chart."""
