"""Figures quoted from Doughty and Snoek (2022). Nothing here was measured by this project."""

from pipeline.config.params import Task

# Table 1: adverbs, actions, pairs, rows, mean seconds, and the accuracy of 200 rows checked by eye.
DATASETS = {
    "howto100m_adverbs": (6, 72, 263, 5824, 20.0, 44.0),
    "VATEX_Adverbs": (34, 135, 1550, 14617, 10.0, 93.5),
    "MSR-VTT_Adverbs": (18, 106, 464, 1824, 15.7, 91.0),
    "ActivityNet_Adverbs": (20, 114, 643, 3099, 37.3, 89.0),
}

_FRACTIONS = ("1%", "2%", "5%", "10%", "20%", "mean", "100%")
_TABLE_3 = {
    "vatex": {
        "supervised": (54.0, 54.5, 60.3, 64.7, 64.2, 59.5, 73.9),
        "pseudo_label": (55.1, 54.4, 60.4, 63.5, 64.1, 59.5),
        "fixmatch": (55.4, 52.3, 61.2, 62.8, 64.8, 59.3),
        "tcl": (51.6, 56.6, 58.3, 58.0, 64.8, 57.9),
        "pseudo_adverbs": (55.0, 56.6, 63.9, 65.3, 67.5, 61.7),
    },
    "howto100m": {
        "supervised": (67.3, 68.5, 67.9, 73.4, 74.8, 70.4, 80.8),
        "pseudo_label": (69.3, 66.5, 67.3, 74.5, 70.5, 69.6),
        "fixmatch": (68.2, 67.9, 67.3, 74.5, 75.9, 70.7),
        "tcl": (67.6, 65.9, 68.2, 74.3, 76.2, 70.4),
        "pseudo_adverbs": (67.0, 66.8, 69.9, 77.1, 79.1, 72.0),
    },
}
_TABLE_4 = {
    ("half_of_pairs", "supervised"): 52.2,
    ("half_of_pairs", "pseudo_adverbs"): 56.1,
    ("all_pairs", "supervised"): 65.1,
}
_TABLE_5 = {
    ("source", "supervised"): {"vatex2msrvtt": 62.9, "vatex2activitynet": 67.2},
    ("source", "pseudo_label"): {"vatex2msrvtt": 63.9, "vatex2activitynet": 66.4},
    ("source", "pseudo_adverbs"): {"vatex2msrvtt": 65.0, "vatex2activitynet": 66.6},
    ("source_and_target", "supervised"): {"vatex2msrvtt": 67.5, "vatex2activitynet": 71.6},
    ("target", "supervised"): {"vatex2msrvtt": 70.5, "vatex2activitynet": 71.8},
}
_LONG_TAIL = [
    f"long_tail/{kind}, {band}"
    for kind in ("adverbs", "actions", "pairs")
    for band in ("head", "middle", "tail")
]
_TABLE_6 = {
    "supervised": (68.6, 69.0, 50.9, 62.3, 56.5, 57.3, 78.8, 56.5, 57.3),
    "pseudo_label": (65.5, 65.0, 55.1, 63.1, 54.8, 63.0, 78.2, 54.8, 62.3),
    "fixmatch": (65.8, 63.4, 57.4, 60.5, 63.9, 55.0, 79.2, 63.9, 55.0),
    "tcl": (64.9, 74.6, 55.3, 66.5, 56.5, 58.7, 77.8, 56.5, 58.7),
    "pseudo_adverbs": (68.9, 69.1, 58.2, 65.3, 60.2, 59.7, 84.2, 60.3, 59.7),
}
# Table 2 and supplement A. The curves of Figures 6, 7, 11 and 12 are not printed as numbers.
_ABLATIONS = {
    "selection=closest": 61.7,
    "selection=max_difference": 63.9,
    "thresholding=none": 61.1,
    "thresholding=fixed": 61.4,
    "thresholding=adaptive": 63.9,
    "streams=i3d_rgb": 63.7,
    "streams=i3d_flow": 64.5,
    "streams=i3d_rgb+i3d_flow": 63.9,
}


def quoted_score(task: Task, regime: str, method: str, part: str) -> float | None:
    """The paper's figure, if it has one for this split and metric."""
    metric = "over_clips" if task.published == "howto100m" else "over_adverbs"
    if task.published in (None, "air") or task.metric != metric:
        return None
    if task.kind != "seen_compositions":
        if part != "all":
            return None
        if task.kind == "unseen_compositions":
            return _TABLE_4.get((regime, method))
        return _TABLE_5.get((regime, method), {}).get(str(task.published))

    if regime == "mean" and not set(_FRACTIONS[:5]) <= set(task.regimes):
        return None
    on_ablation_split = (task.published, regime) == ("vatex", "5%")
    if part != "all":
        by_part = dict(zip(_LONG_TAIL, _TABLE_6.get(method, ()), strict=False))
        return by_part.get(part) if on_ablation_split else None
    if method.startswith("pseudo_adverbs."):
        return _ABLATIONS.get(method.partition(".")[2]) if on_ablation_split else None
    by_fraction = zip(_FRACTIONS, _TABLE_3[str(task.published)].get(method, ()), strict=False)
    return dict(by_fraction).get(regime)
