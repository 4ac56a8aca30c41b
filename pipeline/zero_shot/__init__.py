"""Recognises actions that were never trained on, from their names or descriptions."""
