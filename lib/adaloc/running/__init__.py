"""Running notebooks, and keeping what they produce."""
