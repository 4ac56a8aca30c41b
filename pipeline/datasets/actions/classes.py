"""Lists of classes, and the text by which each is embedded."""

import re
from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.storage.files import read_text
from pipeline.storage.spreadsheets import TABLE_SUFFIXES, read_sheet
from pipeline.storage.tables import records

MAX_CLASSES = 100_000
HEADINGS = {
    "class": ["class", "class_name", "action", "activity", "label", "name"],
    "description": ["description", "definition", "text"],
}
_PBTXT = re.compile(r'\{\s*name: "')
_PDF_SPACES = str.maketrans({"\N{ZERO WIDTH SPACE}": "", "\N{NO-BREAK SPACE}": " "})
# The text of MEVA's document of definitions: a name, its description, and then when it starts.
_DEFINITION = re.compile(r"^(\w+) *\nDescription ?: *((?:.*\n){1,60}?)(?=Start ?:)", re.MULTILINE)


def words_of(name: str) -> str:
    """From BaseballPitch, person_opens_car_door, or AVA's "bend/bow (at the waist)"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+(?:'s)?", spaced.lower()))


def _by_name(classes: Iterable[tuple[str, str | None]], source: object) -> dict[str, str]:
    texts: dict[str, str] = {}
    for name, description in classes:
        text = " ".join((description or words_of(name)).split())
        if not text or texts.setdefault(name, text) != text:
            raise UserError(f"{source}: '{name}' needs one name or description, in words.")
        if len(texts) > MAX_CLASSES:
            raise UserError(f"{source} has over {MAX_CLASSES:,} classes. Name fewer.")
    if len(texts) < 2:
        raise UserError(f"{source} should give at least two classes to choose among.")
    return texts


def numbered_classes(path: Path) -> dict[int, str]:
    """From AVA's .pbtxt, or lines such as "1: stand" and "1 Archery"."""
    text = read_text(path)
    found = re.findall(r'name: "(.+)"\s+(?:label_)?id: (\d+)', text)
    lines = re.findall(r"^(\d+):? +(.+?)\s*$", text, re.MULTILINE)
    return {int(n): name for name, n in found} or {int(n): name for n, name in lines}


def read_classes(path: Path) -> dict[str, str]:
    """Each class's text, from a table, a list with any ": description", or a dataset's own file."""
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        rows = read_sheet(path, ["class"], ["description"], HEADINGS).rows
        return _by_name(((row["class"], row["description"]) for row in records(rows)), path)
    text = "\n".join(read_text(path).translate(_PDF_SPACES).splitlines())
    if definitions := _DEFINITION.findall(text):
        unpaged = ((name, re.sub(r"(?m)^\d+ *$", "", words)) for name, words in definitions)
        return _by_name(unpaged, path)
    lines, numbered = [line for line in text.split("\n") if line.strip()], numbered_classes(path)
    names = numbered.values() if len(numbered) == len(lines) or _PBTXT.search(text) else lines
    parts = (re.split(r":\s|\t", line.strip() + " ", maxsplit=1) for line in names)
    return _by_name(((name.strip(), "".join(rest).strip()) for name, *rest in parts), path)


def classes_from(option: str) -> dict[str, str]:
    """From names with commas between them, or from a file."""
    if "," not in option and len(option) < 255 and (Path(option).suffix or Path(option).is_file()):
        return read_classes(Path(option))
    return _by_name(
        ((name.strip(), None) for name in option.split(",") if name.strip()), "--classes"
    )
