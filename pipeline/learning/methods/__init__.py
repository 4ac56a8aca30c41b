"""The methods. A new one is a file here and a line in the table."""

from pipeline.errors import unknown
from pipeline.learning.methods.action_changes import Classification, Regression
from pipeline.learning.methods.base import Method, Objective
from pipeline.learning.methods.fixmatch import FixMatch
from pipeline.learning.methods.linear_probe import LinearProbe
from pipeline.learning.methods.manner_probe import MannerProbe
from pipeline.learning.methods.pseudo_adverbs import PseudoAdverbs
from pipeline.learning.methods.pseudo_label import PseudoLabel
from pipeline.learning.methods.regada import ReGaDa
from pipeline.learning.methods.tcl import TCL

METHODS: dict[str, type[Objective] | type[LinearProbe]] = {
    "linear_probe": LinearProbe,
    "supervised": Method,
    "pseudo_label": PseudoLabel,
    "fixmatch": FixMatch,
    "tcl": TCL,
    "pseudo_adverbs": PseudoAdverbs,
    "regada": ReGaDa,
    "action_changes_cls": Classification,
    "action_changes_reg": Regression,
    "manner_probe": MannerProbe,
}


def find_method(name: str) -> type[Objective] | type[LinearProbe]:
    if name not in METHODS:
        raise unknown("methods", name, METHODS)
    return METHODS[name]
