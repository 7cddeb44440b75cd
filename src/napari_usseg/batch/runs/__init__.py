"""What every cohort command shares: the output folder, resuming, and the workers."""
