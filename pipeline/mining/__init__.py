"""Turns captions into action-adverb annotations."""
