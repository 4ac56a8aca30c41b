"""adverbs doctor"""

import shutil
from collections.abc import Callable
from functools import partial

from tabulate import tabulate

from pipeline.device import best_device
from pipeline.doctor.costs import Cost, estimate_costs
from pipeline.doctor.needs import Need, find_needs
from pipeline.doctor.sizes import Size, size_of_actions, size_of_dataset
from pipeline.errors import UserError
from pipeline.files import store
from pipeline.parallel import cores
from pipeline.params import load_params
from pipeline.study import require_study


def _duration(seconds: float) -> str:
    unit, name = next(
        pair
        for pair in [(86400, "days"), (3600, "h"), (60, "min"), (1, "s")]
        if seconds >= 2 * pair[0] or pair[0] == 1
    )
    return f"{seconds / unit:.0f} {name}"


def _measured(needs: list[Need], what: str, measure: Callable[[], Size]) -> Size:
    try:
        size = measure()
    except UserError as error:
        needs.append(Need(what, "MISSING", str(error)))
        return Size(0, 0, 0)
    detail = f"up to {size.rows:,} rows on {size.clips:,} clips of {size.seconds:.0f} s"
    detail += f"; {size.absent:,} more are not in the folder" * bool(size.absent)
    needs.append(Need(what, "to download" if size.videos_to_download else "ok", detail))
    return size


def run() -> None:
    require_study()
    params = load_params()
    needs = list(find_needs(params))
    sizes = {
        name: _measured(needs, f"datasets.{name}", partial(size_of_dataset, params, name))
        for name in params.datasets
    }
    zero_shot = {
        name: [
            _measured(needs, f"zero_shot.{name}.{side}", partial(size_of_actions, source))
            for source, side in {branch.train: "train", branch.test: "test"}.items()
            if not source.clips.startswith("data/demo/")  # Nearly all of those are counted above.
        ]
        for name, branch in params.zero_shot.items()
    }
    print(tabulate([(n.what, n.state, n.detail) for n in needs], tablefmt="plain"))
    if missing := [need.what for need in needs if need.state == "MISSING"]:
        raise UserError(f"Mend {', '.join(missing)}, and run this again for an estimate.")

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
