"""What every kind of model reports with: text, SQL, intervals, diagnostics and plot style."""
