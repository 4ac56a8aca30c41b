"""The video-text embedding, its losses and the trainer."""
