"""The Legendre shape prior of Tenbrinck et al."""
