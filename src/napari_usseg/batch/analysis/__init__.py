"""`analyse`, whose cases are patients."""
