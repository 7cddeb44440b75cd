"""Shows annotations in a viewer, and passes the edits of its layers to them."""
