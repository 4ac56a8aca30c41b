"""Reads captions, label tables, published annotations and action datasets."""
