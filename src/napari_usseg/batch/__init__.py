"""The command line and folder runs."""
