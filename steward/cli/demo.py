"""`steward demo`."""

import gc
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import command_line
from steward.cli.output import console, print_json, progress, show
from steward.cli.simulate import print_summary
from steward.errors import explaining_os_errors

commands = typer.Typer()


@commands.command(rich_help_panel="Starting")
def demo(
    home: Annotated[
        Path,
        typer.Option(envvar="STEWARD_HOME", help="Where to keep it. Another home is left alone."),
    ] = Path("steward-demo"),
    year: Annotated[
        bool, typer.Option("--year", help="Trade a year, in which learnings can take effect.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Trade a generated market for a quarter. Needs no key, network or file."""
    gc.set_threshold(50_000)  # Before the imports, which make many objects and no garbage.
    from steward.evolution.overview import learnings
    from steward.evolution.report import life_in_brief
    from steward.journal.log_queries import most_traded
    from steward.operations.demo import QUARTER, YEAR, demo_home, run_demo
    from steward.studies.performance.report import write_report

    chosen = YEAR if year else QUARTER
    this_home = demo_home(home, chosen)
    page = this_home.path / "report.html"
    with (
        explaining_os_errors(f"Cannot write to {home}", "Choose another --home."),
        progress("Trading a generated market") as advance,
    ):
        summary = run_demo(this_home, chosen, advance)
    with this_home.journal() as journal:
        write_report(journal, page)
        symbol, proposals = most_traded(journal), learnings(journal, this_home.prompts).proposals
        keys = [each.key for each in proposals if each.commit] or [each.key for each in proposals]
        told = [learnings(journal, this_home.prompts, key) for key in keys[:1]]
    if as_json:
        print_json({"home": this_home.path, "report": page, "summary": summary})
        return
    print_summary(summary)
    console.print(f"  Report    {page}", soft_wrap=True)
    console.print(
        "\nThe prices, companies and news are all generated, with effects planted for the rules to "
        "find. The result shows that the machinery works, and nothing about skill."
    )
    for report in told:
        console.print()
        show(life_in_brief(report))
    day = (*summary.breaker_days, summary.last)[0]
    ideas = {
        f"log {day}": "the day the breaker tripped" if summary.breaker_days else "the last day",
        f"why {symbol}": "one symbol, from evidence to outcome",
        "learnings list": "what was proposed, and what became of it",
        **{f"learnings show {key}": "that one's evidence, days and P&L" for key in keys[:1]},
        "serve": "all of it in a browser",
    }
    if not year:
        ideas["demo --year"] = "a whole year, in which learnings take effect"
    console.print("\nTry next", style="bold")
    for arguments, purpose in ideas.items():
        console.print(f"{command_line(arguments, this_home.path)}  # {purpose}", soft_wrap=True)
