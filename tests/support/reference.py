"""The parts of the manual that are written from the code.

    python -m tests.support.reference

rewrites them, and a test fails while they are stale.
"""

import re
from itertools import groupby

import typer

from steward.agents.adjustments import ADJUSTMENTS
from steward.agents.conditions import FIELDS
from steward.cli.main import app
from steward.core.reasons import Reason
from steward.settings_file import every_setting
from tests.support import limits
from tests.support.environment import CHECKOUT

_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_LONGEST_DEFAULT = 90


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in line) + " |\n" for line in lines
    )


def reasons():
    return table(["Code", "Meaning"], [[f"`{reason}`", reason.meaning] for reason in Reason])


def settings():
    def default(text):
        return (
            "unset"
            if text is None
            else "see the file"
            if len(text) > _LONGEST_DEFAULT
            else f"`{text}`"
        )

    parts = []
    for section, members in groupby(every_setting(), key=lambda setting: setting.section):
        rows = [[f"`{each.name}`", default(each.default), each.meaning] for each in members]
        parts.append(
            (f"### [{section}]\n\n" if section else "")
            + table(["Setting", "Default", "Meaning"], rows)
        )
    return "\n".join(parts)


def conditions():
    rows = [
        [
            agent,
            f"`{field.name}`",
            *(", ".join(map(str, values)) for values in (field.below, field.above, field.among)),
            field.label,
        ]
        for agent, fields in FIELDS.items()
        for field in fields
    ]
    return table(["Agent", "`field`", "`below`", "`above`", "`is`", "In the sentence"], rows)


def adjustments():
    rows = [
        [rule.agent, f"`{then}`", rule.words, "worse" if rule.cautious else "better"]
        for then, rule in ADJUSTMENTS.items()
    ]
    return table(["Agent", "`then`", "In the sentence", "Needs outcomes that were"], rows)


def every_command(group=None, prefix=()):
    """The words that name each command, and the command."""
    group = group or typer.main.get_command(app)
    if prefix and (not hasattr(group, "commands") or group.invoke_without_command):
        yield " ".join(prefix), group
    for name, command in getattr(group, "commands", {}).items():
        yield from every_command(command, (*prefix, name))


def flags_of(command):
    options = (p for p in command.params if p.param_type_name == "option" and not p.hidden)
    return [flag for option in options for flag in option.opts if flag.startswith("--")]


def commands():
    rows = []
    for name, command in every_command():
        arguments = [
            p.name.upper() if p.required else f"[{p.name.upper()}]"
            for p in command.params
            if p.param_type_name == "argument"
        ]
        purpose = " ".join(command.help.split("\n\n")[0].split())
        flags = " ".join(f"`{flag}`" for flag in flags_of(command) if flag != "--home")
        rows.append([f"`{' '.join([name, *arguments])}`", purpose, flags])
    return table(["Command", "Does", "Flags"], rows)


def refreshed(text):
    writers = {"reasons": reasons, "settings": settings, "commands": commands}
    writers |= {"conditions": conditions, "adjustments": adjustments}
    writers["limits"] = lambda: table(["Input", "Limit", "Past it"], limits.rows())
    return _BLOCK.sub(lambda block: block[1] + writers[block[2]]() + block[3], text)


def pages():
    return [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


if __name__ == "__main__":
    for page in pages():
        page.write_text(refreshed(page.read_text()))
