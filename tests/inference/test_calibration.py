import pytest
import torch

from pipeline.inference.calibration import calibrate_pair, calibrated, fit_temperature, reliability
from pipeline.inference.familiarity import Familiarity


def confidence(margin, margins, signs, labelled_groups, groups=None):
    margins = torch.tensor(margins)
    signs = torch.tensor(signs)
    groups = torch.arange(len(margins)) if groups is None else torch.tensor(groups)
    slope, trust = calibrate_pair(margins, signs, groups, 1, labelled_groups)
    return float(calibrated(torch.tensor([margin]), [slope], [trust]).sigmoid())


@pytest.mark.parametrize("true_slope", [50.0, 300.0])
def test_a_slope_is_recovered_whatever_the_scale_of_the_margins(true_slope):
    torch.manual_seed(0)
    margins = 0.01 * torch.randn(20_000)
    signs = 2 * torch.bernoulli((margins * true_slope).sigmoid()) - 1
    slope, trust = calibrate_pair(margins, signs, torch.arange(20_000), 0.01, 10_000)
    assert (slope, trust) == pytest.approx((true_slope, 1), rel=0.1)
    bands = reliability(calibrated(margins[:, None], [slope], [trust]), signs[:, None])
    assert sum(rows for _, rows, *_ in bands) == 20_000
    assert all(abs(stated - accuracy) < 0.03 for _, rows, stated, accuracy in bands if rows > 500)


def test_random_margins_get_little_confidence():
    torch.manual_seed(0)
    margins = torch.randn(200).tolist()
    signs = torch.randn(200).sign().tolist()
    assert 0.5 < confidence(2.0, margins, signs, labelled_groups=100) < 0.56
    assert fit_temperature(torch.empty(0, 3), torch.empty(0, dtype=torch.long)) == 1


def test_confidence_grows_with_a_pairs_own_evidence():
    assert 0.5 < confidence(100.0, [], [], labelled_groups=1) < 0.55
    confidences = [confidence(100.0, [1.0, -1.0] * n, [1.0, -1.0] * n, n) for n in (2, 5, 20)]
    assert confidences[0] < 0.75 < confidences[1] < 0.95 < confidences[2] < 0.99


def test_copies_and_rows_of_one_adverb_are_no_evidence():
    once = confidence(3.0, [1.0, -1.0], [1.0, -1.0], 1)
    copied = confidence(3.0, [1.0, -1.0] * 30, [1.0, -1.0] * 30, 1, [0, 1] * 30)
    assert copied == pytest.approx(once)
    assert confidence(3.0, [1.0] * 30, [1.0] * 30, 1) == pytest.approx(confidence(3.0, [], [], 1))


def test_a_clip_is_unfamiliar_if_any_stream_is_far_from_every_training_clip():
    torch.manual_seed(0)
    widths = [40, 8]
    outlier = torch.full([1, 48], 9.0)
    takes = torch.randn(100, 48).repeat(2, 1)
    familiarity = Familiarity.fit(torch.cat([takes, outlier]), torch.arange(201) % 100, widths)
    new = torch.randn(500, 48)
    assert familiarity.is_familiar(new, widths).float().mean() > 0.95
    new[:, 40:] += 5
    assert not familiarity.is_familiar(torch.cat([new, outlier]), widths).any()


def test_a_temperature_is_recovered():
    torch.manual_seed(0)
    logits = 6 * torch.randn(5000, 4)
    answers = (logits / 3).softmax(dim=1).multinomial(1)[:, 0]
    assert fit_temperature(logits, answers) == pytest.approx(3, rel=0.1)
