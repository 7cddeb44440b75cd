"""The networks that learn how a border looks: their inputs, training and use."""
