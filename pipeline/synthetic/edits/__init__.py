"""Edits action clips, so that their adverbs are known exactly."""
