"""Downloading clips from the web with yt-dlp, and keeping them."""
