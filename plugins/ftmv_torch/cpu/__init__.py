"""The layers of the published nets, tuned for the CPU. Arrays here are batch x time x channels."""
