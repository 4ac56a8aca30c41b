"""Learns how actions in video are done. The stages in `stages/` are thin calls into this."""

__version__ = "0.2.0.dev0"
