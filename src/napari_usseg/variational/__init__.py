"""The variational segmentation of Tenbrinck et al. (2012)."""
