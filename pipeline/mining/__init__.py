"""From caption files to action-adverb annotations."""
