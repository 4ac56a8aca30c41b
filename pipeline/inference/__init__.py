"""The saved model at work: predicting, searching and describing."""
