"""Which trials depend on each other, and so may not be split or shuffled apart."""
