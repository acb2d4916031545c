"""What every method shares: options, data, labels, outputs and pipelines."""
