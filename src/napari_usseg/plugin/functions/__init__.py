"""Each step as a plain function from layers to layers, for the console and under the widgets."""
