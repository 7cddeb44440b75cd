"""The frame, its grey scale, the scan sector, colour overlays and filters."""
