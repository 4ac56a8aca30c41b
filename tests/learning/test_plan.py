"""Planning from the params alone, before there are any features."""

import pytest

from pipeline.config.params import load_params
from pipeline.errors import UserError
from pipeline.learning.methods import check_methods
from pipeline.learning.plan import estimate_run_seconds
from tests.conftest import ROOT

PARAMS = load_params(ROOT / "params.yaml")
WIDTHS = {"dinov2": 384, "motion": 52}


def test_every_run_of_the_demo_has_an_estimate():
    seconds = list(estimate_run_seconds(PARAMS, PARAMS.tasks["compositions"], 1000, WIDTHS))
    # Two regimes have the warm-up and four supervised networks for each of two seeds, and two
    # probes. One of them also has the four networks that need action-only rows.
    assert len(seconds) == 2 * (2 * 5 + 2) + 2 * 4
    more = estimate_run_seconds(PARAMS, PARAMS.tasks["compositions"], 10_000, WIDTHS)
    assert all(0 < few < many for few, many in zip(seconds, more, strict=True))


def test_a_sweep_adds_only_the_runs_that_differ():
    swept = PARAMS.model_copy(update={"smoothing": [0.1, 0.2, 0.3]})
    before, after = (
        len(list(estimate_run_seconds(params, params.tasks["domains"], 1000, WIDTHS)))
        for params in (PARAMS, swept)
    )
    assert after == before + 2 * len(PARAMS.learning.seeds)


def test_a_width_that_the_heads_do_not_divide_is_found_before_training():
    model = PARAMS.model.model_copy(update={"heads": 3})
    with pytest.raises(UserError, match=r"Change train\.regada\.width"):
        check_methods(PARAMS.tasks["seen"], PARAMS.train, model)


def test_an_estimate_counts_every_fold_and_only_the_final_fits_that_are_made():
    methods = ["supervised", "manner_probe"]
    changes = {"folds": 5, "labelled": [1], "ablations": None, "methods": methods}
    task = PARAMS.tasks["seen"].model_copy(update=changes)
    seconds = list(estimate_run_seconds(PARAMS, task, 100, WIDTHS, still_streams=("dinov2",)))
    # The warm-up and the network have two seeds. The one-frame baseline has no final fit.
    assert len(seconds) == 5 * (2 + 2 + 1 + 1) + 3
