"""Clips whose labels are known exactly: the rendered demo, and edits of real footage."""
