"""`segment`, `track` and `evaluate`, whose cases are scans."""
