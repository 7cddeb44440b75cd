"""Outline the left heart on every frame of an apical cine, and measure its beats."""
