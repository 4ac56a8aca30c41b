import pytest

from pipeline.config.params import Ablations
from tests.reporting import made_up
from tests.reporting.made_up import ONE_FRAME, PROBE, SUPERVISED, VLM, results_of, variant

PSEUDO_ADVERBS = {"method": "pseudo_adverbs", "title": "Pseudo-Adverbs", "skill": 1.55}


@pytest.fixture(scope="package")
def report(tmp_path_factory):
    """Four tasks. The saved model's is cross-validated, and is not the first in the params."""
    folder = tmp_path_factory.mktemp("runs")
    methods = [PROBE, ONE_FRAME | {"skill": 0.8}, SUPERVISED, PSEUDO_ADVERBS, VLM]
    methods += [variant(PSEUDO_ADVERBS, "k", value) for value in "15"]
    methods += [variant(PROBE, "streams", value) for value in ("motion", "dinov2")]
    settings = made_up.FOLDED.model_copy(update={"ablations": Ablations(regime="50%")})
    folded = results_of(settings, methods, folder, "folded", rows=600)
    methods = [SUPERVISED, PROBE | {"skill": 4}]
    seen = results_of(made_up.SEEN, methods, folder, "seen", folded.saved, 600)
    domains = results_of(made_up.DOMAINS, methods, folder, "domains", folded.saved, 600)
    actions = made_up.zero_shot_results(pairwise=2, nearest_neighbour=2.05)
    return made_up.report_of(seen, folded, domains, zero_shot=[actions], figures=True)
