"""One row of features for each second of a clip."""
