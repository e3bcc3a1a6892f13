import re
import shlex

import pytest

from tests.support.reference import every_command, flags_of, pages, refreshed

each_page = pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)


@each_page
def test_generated_tables_are_current(page):
    text = page.read_text()
    assert refreshed(text) == text, "run: python -m tests.support.reference"


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path


def test_every_command_shown_exists_with_those_flags():
    commands = dict(every_command())
    text = "\n".join(page.read_text() for page in pages()).replace("\\\n", " ")
    shown = re.findall(r"(?m)(?:^(?:\$ )?|`)steward ([a-z][^`\n#|>]*)", text)
    assert len(shown) > 30
    for line in shown:
        words = shlex.split(line)
        name = next((n for n in (" ".join(words[:2]), words[0]) if n in commands), None)
        if name is None:
            assert any(known.startswith(f"{words[0]} ") for known in commands), line
            continue
        flags = {word.split("=")[0] for word in words if word.startswith("--")}
        assert flags <= {*flags_of(commands[name]), "--help"}, line
