"""`report` and `rescore`."""

from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import console, errors, print_json, print_result, show
from steward.cli.overwriting import check_output
from steward.cli.record import chosen_record, open_home
from steward.render.wording import plain

commands = typer.Typer()


@commands.command(rich_help_panel="Operators")
def report(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    trials: Annotated[
        int, typer.Option(min=1, max=10**9, help="How many configurations you have tried.")
    ] = 1,
    benchmark: Annotated[
        list[str] | None,
        typer.Option(metavar="SYMBOL", help="Also compare with this symbol of the universe."),
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page with charts.")] = None,
    shadow: options.ShadowName = None,
    bundle: options.BundleFile = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Return, risk and costs beside matched benchmarks, and whether they show skill."""
    with chosen_record(home, shadow, bundle) as journal:
        from steward.operations.scoring import performance_of, window_of
        from steward.studies.attribution import result
        from steward.studies.performance import report as performance_report

        check_output(html, bundle=bundle, journal=journal.path)
        if (window := window_of(journal, first, last, bool(bundle))) is None:
            if html:
                performance_report.write_report(journal, html)
            _nothing_yet(as_json)
            return
        own = performance_of(window, trials, benchmark or (), bool(bundle))
        rescored = result.rescore(window, home=journal.path.parent)
    if html:
        performance_report.write_page(own, rescored, html)
        errors.print(f"Wrote {plain(html)}")
    if as_json:
        print_json(performance_report.summary(own, rescored))
    else:
        show(performance_report.blocks(own, rescored))


@commands.command(rich_help_panel="Researchers")
def rescore(
    first: options.FirstDay = None,
    last: options.LastDay = None,
    cost_bps: Annotated[float, typer.Option(help="Cost of each side of a hypothetical trade.")] = 5,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Follow recorded decisions through later prices, with no model: where did the return go?"""
    from steward.operations.scoring import check_cost

    check_cost(cost_bps)
    with open_home(home).journal() as journal:
        from steward.studies.attribution import report as rescore_report
        from steward.studies.attribution import result
        from steward.studies.journal_window import read_window

        if (window := read_window(journal, first, last)) is None:
            _nothing_yet(as_json)
            return
        rescored = result.rescore(window, cost_bps, open_home(home).path)
    print_result(rescored, as_json, rescore_report.blocks)


def _nothing_yet(as_json: bool) -> None:
    from steward.studies.performance.report import EMPTY_SUMMARY, NOTHING_YET

    if as_json:
        print_json(EMPTY_SUMMARY)
    else:
        console.print(NOTHING_YET)
