"""Action datasets and lists of classes."""
