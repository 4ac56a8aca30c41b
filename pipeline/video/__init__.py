"""Finding, downloading, decoding and writing video."""
