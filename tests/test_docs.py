"""The manual's links lead somewhere, and its reference is what the code gives."""

import re
import runpy

import pytest

from helpers import ROOT, imrag
from imrag.loading.compose import recipes

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_the_reference_is_current():
    assert runpy.run_path(str(ROOT / "scripts/reference.py"))["reference"]() == (ROOT / "docs/reference.md").read_text()


def test_help_gives_each_of_at_most_ten_recipes_a_line():
    printed = imrag("train", "--help").stdout
    assert len(recipes()) <= 10
    assert all(purpose and f"{name:<18} {purpose}" in printed for name, purpose in recipes().items())
