"""Weighs the no-label rules for the three directions against one another.

Someone who walks away also rises in the picture, and a linear rule cannot discount that.
Multiplying each direction's log odds by its share of the evidence does, and it changes no winner.

Sizes: N clips, C channels, P antonym pairs, D directions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from pipeline.features.rules.definitions import read_definitions
from pipeline.features.rules.linear import Rule, rule_for, rule_matrix


def direction_shares(log_odds: Tensor) -> Tensor:
    """Each direction's share of the evidence for all directions, which lie on the last axis."""
    return functional.normalize(log_odds.square(), p=1, dim=-1)


@dataclass(frozen=True)
class Directions:
    """It has the rules for all directions, although a model's pairs may include only one."""

    direction_rules: Tensor  # D x (C + 1), as in `rule_matrix`.
    is_pair_of_direction: Tensor  # D x P

    @classmethod
    def of(
        cls, pairs: Sequence[tuple[str, str]], rules: Sequence[Rule], widths: Mapping[str, int]
    ) -> Self:
        directions = [pair.adverbs for pair in read_definitions().pairs if pair.is_direction]
        is_pair = torch.zeros(len(directions), len(pairs), dtype=torch.bool)
        for row, direction in zip(is_pair, directions, strict=True):
            if rule := rule_for(direction, rules, list(widths)):
                row[:] = torch.tensor([rule.sign_for(pair) != 0 for pair in pairs])
        return cls(torch.from_numpy(rule_matrix(directions, rules, widths)), is_pair)

    def shares(self, means: Tensor) -> Tensor:
        """N x P, from N x C mean features. A pair that is not a direction gets 1."""
        log_odds = functional.pad(means, (0, 1), value=1) @ self.direction_rules.T
        shares = direction_shares(log_odds) @ self.is_pair_of_direction.float()
        return shares.where(self.is_pair_of_direction.any(dim=0), 1)
