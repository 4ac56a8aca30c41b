"""The params of a study, as typed and checked sections."""
