"""Noise models, ICE, ML and ICM labelling, and phantoms."""
