"""Contours, masks, prompts and resampling."""
