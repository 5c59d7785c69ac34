"""The documentation's examples run, and its links and names exist."""

import re
from pathlib import Path

import pytest

import specrec_core as sr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", ROOT / "CONTRIBUTING.md"]
PAGES += sorted((ROOT / "docs").glob("*.md"))


def list_examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def create_parameter(page):
    marks = [pytest.mark.pytorch] if "HSCNNR(" in "".join(list_examples(page)) else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [create_parameter(page) for page in PAGES if list_examples(page)])
def test_examples_run(page, tmp_path, monkeypatch):
    code = "\n".join(list_examples(page))
    monkeypatch.chdir(tmp_path)
    exec(compile(code, page.name, "exec"), {"__name__": "__main__"})


def test_links_resolve_and_readme_lists_every_page():
    other_pages = [ROOT / "CHANGELOG.md", *ROOT.glob("benchmarks/*/*.md")]
    links = {
        (page.parent / target).resolve()
        for page in [*PAGES, *other_pages]
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    }
    assert [link for link in links if not link.exists()] == []
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[3:] if f"docs/{page.name}" not in readme] == []


def test_every_public_name_is_documented():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in sr.__all__ if f"`{name}`" not in text] == []
