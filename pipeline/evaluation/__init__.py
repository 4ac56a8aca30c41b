"""Accuracies, intervals and the video-blind baseline."""
