"""A task's words, rows and features, ready for training."""
