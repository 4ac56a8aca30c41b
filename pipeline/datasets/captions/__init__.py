"""Reads caption files and subtitles."""
