"""Models of how a trial unfolds in time."""
