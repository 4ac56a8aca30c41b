"""The methods. A new one is a file here and a line in the table."""

from pipeline.errors import unknown
from pipeline.learning.methods.base import Method
from pipeline.learning.methods.fixmatch import FixMatch
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.methods.pseudo_adverbs import PseudoAdverbs
from pipeline.learning.methods.pseudo_label import PseudoLabel
from pipeline.learning.methods.tcl import TCL

METHODS: dict[str, type[Method] | type[LinearProbe]] = {
    "linear_probe": LinearProbe,
    "supervised": Method,
    "pseudo_label": PseudoLabel,
    "fixmatch": FixMatch,
    "tcl": TCL,
    "pseudo_adverbs": PseudoAdverbs,
}


def find_method(name: str) -> type[Method] | type[LinearProbe]:
    if name not in METHODS:
        raise unknown("methods", name, METHODS)
    return METHODS[name]
