"""The methods that outline a structure in one frame."""
