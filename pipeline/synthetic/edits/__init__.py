"""Exactly labelled adverbs from any action clips, by editing them."""
