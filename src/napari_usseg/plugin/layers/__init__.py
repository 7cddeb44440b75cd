"""Conversions between layers and arrays, outlines or prompts. No Qt."""
