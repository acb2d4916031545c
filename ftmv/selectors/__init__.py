"""Methods that choose features."""
