"""Replaced by the methods of AdverbModel."""

from typing import Any


class Scorer:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.pairs = model.vocabulary.pairs
        self.scores = model.score_clips
        self.attention = model.second_shares
