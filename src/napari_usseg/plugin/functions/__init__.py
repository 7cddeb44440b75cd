"""Plain functions of layers, for the console and for the widgets."""
