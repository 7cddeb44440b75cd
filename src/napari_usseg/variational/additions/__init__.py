"""What the default variational engine adds to the paper."""
