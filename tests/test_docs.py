"""The documentation's links."""

import re

from ttsgauge.bundled import DOCS, ROOT

README = ROOT / "README.md"


def list_anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Return the target path and the anchor of each relative link in `page`."""
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in links]


def test_links_between_pages_resolve():
    pages = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), *ROOT.glob("resources/*/README.md")]
    links = [(page, *link) for page in pages for link in list_links(page)]
    assert len(links) > 100
    broken_links = [
        f"{page.name} -> {target.name}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert not broken_links, "\n".join(broken_links)


def test_readme_links_to_every_top_level_page():
    assert set(DOCS.glob("*.md")) <= {target for target, _ in list_links(README)}


def test_pages_named_in_code_and_configs_exist():
    patterns = ("scripts/**/*.py", "config/*.yaml", "profiles/*/*.yaml")
    names = {
        name
        for pattern in patterns
        for path in ROOT.glob(pattern)
        for name in re.findall(r"(?<![\w/])docs/([\w/]+\.md)", path.read_text(encoding="utf-8"))
    }
    assert "configuration.md" in names
    assert [name for name in names if not (DOCS / name).exists()] == []
