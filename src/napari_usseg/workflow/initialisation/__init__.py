"""The first outline, from a prompt or from the image alone."""
