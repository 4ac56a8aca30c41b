"""The methods. A new one is a file here and a line in the table."""

from pipeline.errors import unknown
from pipeline.learning.methods.base import Method
from pipeline.learning.methods.pseudo_adverbs import PseudoAdverbs

METHODS: dict[str, type[Method]] = {
    "supervised": Method,
    "pseudo_adverbs": PseudoAdverbs,
}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise unknown("train.methods", name, METHODS)
    return METHODS[name]
