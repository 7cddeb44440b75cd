"""Between layers and arrays. No Qt."""
