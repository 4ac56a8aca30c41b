"""Splits for the three tasks of section 4.2 of the paper. Each keeps a group on one side."""
