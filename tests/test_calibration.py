import pytest
import torch

from pipeline.inference.calibration import fit_slopes, fit_temperature, reliability


def test_each_pairs_slope_is_recovered_whatever_the_scale_of_the_leads():
    torch.manual_seed(0)
    leads, true = 0.01 * torch.randn(20_000, 2), torch.tensor([50.0, 300.0])
    signs = 2 * torch.bernoulli((leads * true).sigmoid()) - 1
    slopes = fit_slopes(leads, signs)
    assert slopes.tolist() == pytest.approx(true.tolist(), rel=0.1)
    bands = reliability(leads * slopes, signs)
    assert (len(bands), sum(rows for _, rows, *_ in bands)) == (5, 40_000)
    assert all(abs(said - right) < 0.02 for *_, said, right in bands)


def test_leads_that_say_nothing_get_little_confidence_and_no_rows_change_nothing():
    torch.manual_seed(0)
    leads, signs = 20 * torch.randn(500, 1), torch.randn(500, 1).sign()
    assert (leads * fit_slopes(leads, signs)).abs().sigmoid().mean() < 0.56
    assert fit_slopes(leads[:0], signs[:0]).tolist() == [1]
    assert fit_temperature(torch.empty(0, 3), torch.empty(0, dtype=torch.long)) == 1


def test_a_temperature_is_recovered():
    torch.manual_seed(0)
    logits = 6 * torch.randn(5000, 4)
    answers = (logits / 3).softmax(dim=1).multinomial(1)[:, 0]
    assert fit_temperature(logits, answers) == pytest.approx(3, rel=0.1)
