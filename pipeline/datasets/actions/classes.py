"""Reads lists of classes. Each class has a name, and a text that is embedded for it."""

import re
from collections.abc import Iterable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.storage.files import read_text

MAX_CLASSES = 100_000
HEADINGS = {
    "class": ["class", "class_name", "action", "activity", "label", "name"],
    "description": ["description", "definition", "text"],
}
_PBTXT = re.compile(r'\{\s*name: "')
_PDF_SPACES = str.maketrans({"\N{ZERO WIDTH SPACE}": "", "\N{NO-BREAK SPACE}": " "})
# In the text of MEVA's PDF of definitions, a class has a name, a description and then a start.
_DEFINITION = re.compile(r"^(\w+) *\nDescription ?: *((?:.*\n){1,60}?)(?=Start ?:)", re.MULTILINE)


def words_of(name: str) -> str:
    """Plain words for a name such as BaseballPitch, opens_car_door or "bend/bow (at waist)"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+(?:'s)?", spaced.lower()))


def _texts_by_name(classes: Iterable[tuple[str, str | None]], source: object) -> dict[str, str]:
    """A class's text is its description, or else the words of its name."""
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
    """The class of each number, from AVA's .pbtxt or lines such as "1: stand" and "1 Archery"."""
    text = read_text(path)
    items = re.findall(r'name: "(.+)"\s+(?:label_)?id: (\d+)', text)
    lines = re.findall(r"^(\d+):? +(.+?)\s*$", text, re.MULTILINE)
    return {int(n): name for name, n in items} or {int(n): name for n, name in lines}


def read_classes(path: Path) -> dict[str, str]:
    """Each class's text, from a table, a dataset's own file, or lines of "name[: description]"."""
    # These import pandas, which a list of names on the command line does without.
    from pipeline.storage.spreadsheets import TABLE_SUFFIXES, read_sheet
    from pipeline.storage.tables import records

    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    if path.suffix.lower() in TABLE_SUFFIXES:
        rows = read_sheet(path, ["class"], ["description"], HEADINGS).rows
        return _texts_by_name(((row["class"], row["description"]) for row in records(rows)), path)
    text = "\n".join(read_text(path).translate(_PDF_SPACES).splitlines())
    if definitions := _DEFINITION.findall(text):
        without_page_numbers = (
            (name, re.sub(r"(?m)^\d+ *$", "", words)) for name, words in definitions
        )
        return _texts_by_name(without_page_numbers, path)
    lines = [line for line in text.split("\n") if line.strip()]
    numbered = numbered_classes(path)
    names = numbered.values() if len(numbered) == len(lines) or _PBTXT.search(text) else lines
    parts = (re.split(r":\s|\t", line.strip() + " ", maxsplit=1) for line in names)
    return _texts_by_name(((name.strip(), "".join(rest).strip()) for name, *rest in parts), path)


def classes_from(option: str) -> dict[str, str]:
    """Each class's text, from the value of --classes: a file, or names separated by commas."""
    if "," not in option and len(option) < 255 and (Path(option).suffix or Path(option).is_file()):
        return read_classes(Path(option))
    names = (name.strip() for name in option.split(","))
    return _texts_by_name(((name, None) for name in names if name), "--classes")
