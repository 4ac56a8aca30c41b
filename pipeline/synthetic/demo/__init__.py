"""Rendered clips and captions, so that the pipeline runs with no dataset."""
