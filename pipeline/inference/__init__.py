"""Saves a trained model, and uses it to predict adverbs and to search clips."""
