"""A vessel's walls and diameter from one click."""
