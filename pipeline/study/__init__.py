"""Making a study, giving it a preset, and upgrading its copy of the code."""
