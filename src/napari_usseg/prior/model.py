"""A trained prior."""


class Prior:
    """What was learned from labels."""
