"""What every layer shares: errors, limits, options, the report, steps, names and whole files."""
