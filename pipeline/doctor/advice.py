"""What `adverbs doctor` prints: each requirement's state, and the cost of a first run."""

import shutil

from tabulate import tabulate

from pipeline import paths
from pipeline.compute.device import best_device
from pipeline.compute.threads import cores
from pipeline.config.params import Params
from pipeline.doctor.checks import StudyCheck
from pipeline.doctor.costs import Cost, estimate_costs
from pipeline.doctor.fingerprints import remove_broken_links
from pipeline.doctor.input_paths import untracked_inputs
from pipeline.doctor.requirements import program_requirements
from pipeline.doctor.sizes import DatasetSize
from pipeline.errors import UserError
from pipeline.storage.files import store

SECONDS_PER_UNIT = {"days": 86400, "h": 3600, "min": 60}


def _duration(seconds: float) -> str:
    for unit, length in SECONDS_PER_UNIT.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds else ""


def _print_estimate(params: Params, check: StudyCheck) -> None:
    sizes = {name: check.sizes.get(name, DatasetSize(0, 0, 0)) for name in params.datasets}
    zero_shot = {name: check.zero_shot_sizes.get(name, []) for name in params.zero_shot}
    costs = list(estimate_costs(params, sizes, zero_shot))
    # Several settings may name one model, which is downloaded once.
    downloads = {item.detail: item.gigabytes for item in check.requirements}
    if any(downloads.values()):
        costs.append(Cost("Models to download", 0, sum(downloads.values())))
    total = Cost("Total", sum(c.seconds for c in costs), sum(c.gigabytes for c in costs))
    rows = [(c.work, _duration(c.seconds), f"{c.gigabytes:.1f}") for c in [*costs, total]]
    print(f"\n{tabulate(rows, ['A first run, roughly', 'Time', 'GB'], disable_numparse=True)}\n")
    free = shutil.disk_usage(store()).free / 1e9
    print(f"That is on {cores()} CPU cores, with nothing stored yet. {free:,.0f} GB are free.")
    if params.ray or best_device().type == "cuda":
        print("A cluster or GPU will be used, which this estimate does not count.")
    if free < total.gigabytes:
        raise UserError("The disk may fill. Make room, or set ADVERBS_STORE to a larger disk.")


def print_advice(params: Params) -> None:
    remove_broken_links(paths.LINKS_DIR)
    check = StudyCheck(params)
    requirements = [*program_requirements(params), *check.requirements]
    print(
        tabulate([(item.what, item.state, item.detail) for item in requirements], tablefmt="plain")
    )
    notes = dict.fromkeys(filter(None, [*check.notes, *untracked_inputs(params)]))
    print("", *notes, sep="\n")
    if missing := [item.what for item in requirements if item.state == "MISSING"]:
        raise UserError(f"Fix {', '.join(missing)}, and run this again for an estimate.")
    _print_estimate(params, check)
