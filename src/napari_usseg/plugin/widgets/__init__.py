"""The dock widgets: thin forms over the layer functions and the outlines."""
