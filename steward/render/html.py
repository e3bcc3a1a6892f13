"""Renders blocks as HTML. Every string is escaped; the only markup is the templates' own."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from steward.errors import explaining_os_errors
from steward.render.blocks import Block, Chart

if TYPE_CHECKING:
    from jinja2 import Environment

# Control characters, and those that reverse the direction of the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COMMAND = re.compile(r"`(steward [^`]{1,80})`")


def template_environment(*packages: str) -> "Environment":
    """Loads the templates of those packages, which can import the macros of `blocks.html`."""
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "steward.render")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(
        commands=_mark_commands,
        arrows=lambda text: str(text).replace("% -> ", "% \N{RIGHTWARDS ARROW} "),
        kind=lambda value: type(value).__name__,
    )
    return environment


def to_html(title: str, blocks: Sequence[Block]) -> str:
    """One self-contained page, which may fetch nothing."""
    from plotly.offline import get_plotlyjs

    has_charts = any(isinstance(block, Chart) for block in blocks)
    # Markup, so that Plotly's own source is neither escaped nor cleaned.
    plotly_js = Markup(get_plotlyjs()) if has_charts else None
    template = template_environment().get_template("page.html")
    return template.render(title=title, blocks=blocks, plotly_js=plotly_js)


def write_html(path: Path, title: str, blocks: Sequence[Block]) -> None:
    page = to_html(title, blocks)
    with explaining_os_errors(f"Cannot write {path}"):
        path.write_text(page, encoding="utf-8")


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _finalize(value: object) -> object:
    return _printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _mark_commands(text: str) -> Markup:
    """Messages are written for a terminal, with `backticks` around what is to be typed."""
    parts = _COMMAND.split(_printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )
