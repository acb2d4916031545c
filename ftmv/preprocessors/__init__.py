"""Methods that transform features."""
