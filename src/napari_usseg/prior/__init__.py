"""What is learned from labels: shape, placement and boundary appearance."""
