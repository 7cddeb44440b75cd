"""Noise models, ICE, labelling, the scan sector and phantoms."""
