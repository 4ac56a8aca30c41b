"""adverbs preset"""

from functools import cache
from itertools import count, product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from pipeline.errors import UserError, unknown
from pipeline.files import atomic
from pipeline.params import load_params
from pipeline.sections import read_yaml
from pipeline.study import PARAMS, PRESETS, require_study

SOURCES = Path("data/sources")
_say_once = cache(print)


def _sections(name: str, yaml: YAML) -> dict[str, Any]:
    """A preset's sections, over those of the preset that it `extends`."""
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if name not in names:
        raise unknown("The preset", name, names)
    read_yaml(PRESETS / f"{name}.yaml")  # For its message, if the file is broken.
    sections = dict(yaml.load(PRESETS / f"{name}.yaml"))
    return (_sections(sections.pop("extends"), yaml) if "extends" in sections else {}) | sections


def _place(path: str, chosen: Path | None, what: str) -> str:
    """Absolute, so that a queued experiment finds it. DVC needs it to exist, even empty."""
    if not Path(path).is_relative_to(SOURCES):
        return path
    place = (chosen or SOURCES).resolve() / Path(path).relative_to(SOURCES)
    if not place.exists():
        place.mkdir(parents=True)
    _say_once(f"{what} are looked for in {place}")
    return str(place)


def apply(name: str, clips: Path | None, captions: Path | None, published: Path | None) -> None:
    for option, folder in {"--clips": clips, "--published": published}.items():
        if folder and not folder.is_dir():
            raise UserError(f"{option} is '{folder}', which is not a folder.")
    if captions and not (captions.is_dir() or (name == "own" and captions.is_file())):
        raise UserError(f"--captions is '{captions}', which is no folder, nor a file for `own`.")
    yaml = YAML()
    yaml.width = 4096
    read_yaml(PARAMS)  # For its message, if the file is broken.
    params = yaml.load(PARAMS) or {}
    # Where the work is done is the machine's business, and not the preset's.
    params.update(_sections(name, yaml) | {"ray": params.get("ray")})
    if published:
        params["published"] = str(published.resolve())
    for edits in params.get("edits", {}).values():
        edits["clips"] = _place(edits["clips"], clips, "Actions' folders")
    for dataset in params["datasets"].values():
        dataset["clips"] = _place(dataset["clips"], clips, "Clips")
        dataset["captions"] = _place(dataset["captions"], captions or clips, "Captions")
    for branch in params["zero_shot"].values():
        for source, key in product((branch["train"], branch["test"]), ("labels", "clips")):
            source[key] = _place(source[key], clips, "Classes' folders")
    with atomic(PARAMS) as partial:
        yaml.dump(params, partial)
        load_params(partial)


def run(name: str, clips: Path | None, captions: Path | None, published: Path | None) -> None:
    require_study()
    before, text = read_yaml(PARAMS), PARAMS.read_bytes()
    backup = next(p for n in count(1) if not (p := Path(f"params.{n}.bak")).exists())
    backup.write_bytes(text)
    try:
        apply(name, clips, captions, published)
    except UserError:
        backup.unlink()
        raise
    if read_yaml(PARAMS) == before:
        backup.replace(PARAMS)
        print(f"{PARAMS} already has the {name} preset.")
        return
    print(f"Applied {name}. The params as they were are in {backup}. Next: dvc repro")
