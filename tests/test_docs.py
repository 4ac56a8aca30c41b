"""Every link in the manual, and every page that the code names, leads somewhere."""

import re
import subprocess

from tests.conftest import ROOT


def tracked(*patterns):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    return [ROOT / name for name in subprocess.check_output(listing, cwd=ROOT, text=True).split()]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_their_anchors_exist():
    broken = []
    for page in tracked("*.md"):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_pages_that_code_and_params_name_exist():
    texts = [file.read_text() for file in tracked("*.py", "*.yaml", "*.html")]
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named
    assert {page for page in named if not (ROOT / page).exists()} == set()
