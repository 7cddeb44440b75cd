"""What the default snake adds to the paper: local noise models, other terms and weights."""
