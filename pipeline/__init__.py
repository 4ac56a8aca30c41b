"""Learns how actions in video are done. The stages in `stages/` are thin calls into this."""
