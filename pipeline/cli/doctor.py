"""adverbs doctor"""

import shutil

from tabulate import tabulate

from pipeline import paths
from pipeline.compute.device import best_device
from pipeline.compute.threads import cores
from pipeline.config.params import load_params
from pipeline.config.study import require_study
from pipeline.doctor.checks import Examination
from pipeline.doctor.costs import Cost, estimate_costs
from pipeline.doctor.needs import program_needs
from pipeline.doctor.places import untracked_inputs
from pipeline.doctor.sizes import Size
from pipeline.doctor.watching import remove_broken_links
from pipeline.errors import UserError
from pipeline.storage.files import store


def _duration(seconds: float) -> str:
    unit, name = next(
        pair
        for pair in [(86400, "days"), (3600, "h"), (60, "min"), (1, "s")]
        if seconds >= 2 * pair[0] or pair[0] == 1
    )
    return f"{seconds / unit:.0f} {name}"


def run() -> None:
    require_study()
    params = load_params()
    remove_broken_links(paths.LINKS_DIR)
    examination = Examination(params)
    needs = [*program_needs(params), *examination.needs]
    print(tabulate([(n.what, n.state, n.detail) for n in needs], tablefmt="plain"))
    notes = dict.fromkeys(filter(None, [*examination.notes, *untracked_inputs(params)]))
    print("", *notes, sep="\n")
    if missing := [need.what for need in needs if need.state == "MISSING"]:
        raise UserError(f"Mend {', '.join(missing)}, and run this again for an estimate.")

    sizes = {name: examination.sizes.get(name, Size(0, 0, 0)) for name in params.datasets}
    zero_shot = {name: examination.zero_shot_sizes.get(name, []) for name in params.zero_shot}
    costs = list(estimate_costs(params, sizes, zero_shot))
    if models := sum({need.detail: need.gigabytes for need in needs}.values()):
        costs.append(Cost("Models to download", 0, models))
    total = Cost("In all", sum(c.seconds for c in costs), sum(c.gigabytes for c in costs))
    rows = [
        (c.work, _duration(c.seconds) if c.seconds else "", f"{c.gigabytes:.1f}")
        for c in [*costs, total]
    ]
    print(f"\n{tabulate(rows, ['A first run, roughly', 'Time', 'GB'], disable_numparse=True)}\n")
    free = shutil.disk_usage(store()).free / 1e9
    print(f"That is on {cores()} CPU cores, with nothing stored yet. {free:,.0f} GB are free.")
    if params.ray or best_device().type == "cuda":
        print("A cluster or GPU will be used, which this estimate does not count.")
    if free < total.gigabytes:
        raise UserError("The disk may fill. Make room, or set ADVERBS_STORE to a larger one.")
