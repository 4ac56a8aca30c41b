"""The `adverbs` command."""
