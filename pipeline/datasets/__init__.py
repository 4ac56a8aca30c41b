"""Tables of labels: which to read, and the clip that each row names."""
