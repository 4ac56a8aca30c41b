import pytest
import torch

from pipeline.inference.calibration import calibrate_pair, calibrated, fit_temperature, reliability
from pipeline.inference.familiarity import Familiarity


def confidence(lead, leads, signs, labelled_groups, groups=None):
    leads, signs = torch.tensor(leads), torch.tensor(signs)
    groups = torch.arange(len(leads)) if groups is None else torch.tensor(groups)
    slope, trust = calibrate_pair(leads, signs, groups, 1, labelled_groups)
    return float(calibrated(torch.tensor([lead]), [slope], [trust]).sigmoid())


@pytest.mark.parametrize("true", [50.0, 300.0])
def test_a_slope_is_recovered_whatever_the_scale_of_the_leads(true):
    torch.manual_seed(0)
    leads = 0.01 * torch.randn(20_000)
    signs = 2 * torch.bernoulli((leads * true).sigmoid()) - 1
    slope, trust = calibrate_pair(leads, signs, torch.arange(20_000), 0.01, 10_000)
    assert (slope, trust) == pytest.approx((true, 1), rel=0.1)
    bands = reliability(calibrated(leads[:, None], [slope], [trust]), signs[:, None])
    assert sum(rows for _, rows, *_ in bands) == 20_000
    assert all(abs(said - right) < 0.03 for _, rows, said, right in bands if rows > 500)


def test_leads_that_say_nothing_get_little_confidence():
    torch.manual_seed(0)
    leads, signs = torch.randn(200).tolist(), torch.randn(200).sign().tolist()
    assert 0.5 < confidence(2.0, leads, signs, labelled_groups=100) < 0.56
    assert fit_temperature(torch.empty(0, 3), torch.empty(0, dtype=torch.long)) == 1


def test_confidence_grows_with_a_pairs_own_evidence():
    assert 0.5 < confidence(100.0, [], [], labelled_groups=1) < 0.55
    sure = [confidence(100.0, [1.0, -1.0] * n, [1.0, -1.0] * n, n) for n in (2, 5, 20)]
    assert sure[0] < 0.75 < sure[1] < 0.95 < sure[2] < 0.99


def test_copies_and_rows_of_one_adverb_are_no_evidence():
    once = confidence(3.0, [1.0, -1.0], [1.0, -1.0], 1)
    assert confidence(3.0, [1.0, -1.0] * 30, [1.0, -1.0] * 30, 1, [0, 1] * 30) == pytest.approx(
        once
    )
    assert confidence(3.0, [1.0] * 30, [1.0] * 30, 1) == pytest.approx(confidence(3.0, [], [], 1))


def test_a_clip_is_unfamiliar_if_any_stream_is_far_from_every_training_clip():
    torch.manual_seed(0)
    widths, stray = [40, 8], torch.full([1, 48], 9.0)
    takes = torch.randn(100, 48).repeat(2, 1)
    known = Familiarity.fit(torch.cat([takes, stray]), torch.arange(201) % 100, widths)
    new = torch.randn(500, 48)
    assert known.holds(new, widths).float().mean() > 0.95
    new[:, 40:] += 5
    assert not known.holds(torch.cat([new, stray]), widths).any()


def test_a_temperature_is_recovered():
    torch.manual_seed(0)
    logits = 6 * torch.randn(5000, 4)
    answers = (logits / 3).softmax(dim=1).multinomial(1)[:, 0]
    assert fit_temperature(logits, answers) == pytest.approx(3, rel=0.1)
