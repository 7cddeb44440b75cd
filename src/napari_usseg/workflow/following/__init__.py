"""The parts of tracking: the cine, its keyframes, and the ways to follow an outline."""
