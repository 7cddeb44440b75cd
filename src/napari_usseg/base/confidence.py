"""The limit of confidence, kept apart so that summaries need not import the models."""

CHECK_BELOW = 0.5
"""The confidence under which a result should be checked by eye."""
