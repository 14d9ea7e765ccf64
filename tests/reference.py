"""Checks that the headers describe each function, and that the manual names only what exists."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADERS = sorted((ROOT / "include/c10d").glob("*.h"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TERMS = re.compile(r"\. (Local|Pairwise|Collective)\b.*\bblock.*(cannot fail|Fails: )")


def undescribed_functions():
    for header in HEADERS:
        for paragraph in header.read_text().split("\n\n"):
            comment = paragraph.split("*/")[0].replace("\n * ", " ")
            for name in re.findall(r"^C10D_API [^(]*?(\w+)\(", paragraph, re.M):
                if not TERMS.search(comment):
                    yield f"{name} does not say who calls it, whether it blocks and how it fails"


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", prose_of(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield f"{page.name} links to {link}, which does not exist"
        if page.name != "README.md" and f"(docs/{page.name})" not in PAGES[0].read_text():
            yield f"the README does not list {page.name}"


def unknown_names():
    """Those of the API, the settings and the build; and the paths of files."""
    defining = [*HEADERS, ROOT / "src/base/settings.c", ROOT / "CMakeLists.txt"]
    defining += [*(ROOT / "cmake").iterdir(), ROOT / "src/CMakeLists.txt"]
    known = " ".join(path.read_text() for path in defining)
    for page in PAGES:
        prose = prose_of(page)
        for name in re.findall(r"`((?:c10d|C10D)_\w+)[`(=]", prose):
            if not re.search(rf"\b{name}\b", known):
                yield f"{page.name} speaks of {name}, which does not exist"
        for path in re.findall(r"`((?:[a-z_0-9]+/)+[\w-]+\.(?:c|h|py|txt))`", prose):
            if not any((ROOT / folder / path).exists() for folder in ("", "src", "include")):
                yield f"{page.name} speaks of {path}, which does not exist"


if __name__ == "__main__":
    sys.exit("\n".join([*undescribed_functions(), *broken_links(), *unknown_names()]) or None)
