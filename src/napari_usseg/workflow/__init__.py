"""From a prompt to a result: segmentation, editing and tracking."""
