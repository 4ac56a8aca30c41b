"""The three tasks of section 4.2 of the paper, split by group."""
