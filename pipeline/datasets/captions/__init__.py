"""Caption files and subtitles."""
