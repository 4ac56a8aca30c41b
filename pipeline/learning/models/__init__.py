"""The models that the methods train."""
