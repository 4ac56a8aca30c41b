"""Clips from the web, through yt-dlp."""
