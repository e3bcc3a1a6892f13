"""`learnings propose / check / list / show / approve / revert`."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME, agrees, command_line
from steward.cli.output import console, errors, print_json, print_result, show
from steward.cli.record import open_home
from steward.errors import InputError
from steward.render.wording import dollars, one_line

if TYPE_CHECKING:
    from steward.agents.models.costs import Estimate
    from steward.evolution.overview import Learnings

commands = typer.Typer(
    name="learnings",
    help="Propose, inspect, approve and revert changes to the prompts.",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="A key such as 2026Q3-1, an id or a commit.")]


@commands.command()
def propose(
    mind: options.Mind = None,
    yes: options.Yes = False,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Reflect on the record now, and make every replay that is due. Exits 1 if any is put off."""
    from steward.evolution import commands as learning

    this_home = open_home(home).with_flags(mind=mind)
    if this_home.settings.mind == "model" and this_home.exists:
        from steward.day.minds import check_ready

        check_ready(this_home.settings.models, this_home.environ, this_home.settings)
        cap = this_home.settings.models.research_daily_cap
        errors.print(f"Asking models, within the research cap of {dollars(cap)} a day.")
    cycle, news, postponed = learning.propose(this_home, partial(_agree_to_pay, yes))
    if as_json:
        proposals = [each for each in _read(home).proposals if each.cycle == cycle]
        print_json({"cycle": cycle, "news": news, "postponed": postponed, "proposals": proposals})
    else:
        for line in news:
            console.print(one_line(line))
        console.print(f"Next: {command_line('learnings list', home)}")
    raise typer.Exit(int(postponed))


@commands.command()
def check(
    file: Annotated[Path, typer.Argument(help="JSON Lines, each with an agent and a text.")],
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Put learnings through the twelve invariants. Changes nothing, and exits 1 if any breaks."""
    from steward.evolution.check import check_blocks, check_file

    checked = check_file(open_home(home), file)
    print_result(checked, as_json, check_blocks, lambda results: {"results": results})
    raise typer.Exit(int(any(each.broken for each in checked)))


@commands.command("list")
def list_all(home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False) -> None:
    """List every proposal and where it stands."""
    from steward.evolution.report import listing, listing_summary

    print_result(_read(home), as_json, listing, listing_summary)


@commands.command("show")
def show_one(
    name: Name, home: options.HomePath = DEFAULT_HOME, as_json: options.Json = False
) -> None:
    """Show one proposal: its condition, evidence, days, behaviour, P&L, history and diff."""
    from steward.evolution.page import proposal_blocks
    from steward.evolution.report import proposal_summary

    print_result(_read(home, name), as_json, proposal_blocks, proposal_summary)


@commands.command()
def approve(
    name: Name,
    content_hash: Annotated[
        str | None,
        typer.Option(
            "--hash", help="The content hash that `show` gives. Without it, you are asked."
        ),
    ] = None,
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Put a proposal in force, on probation. The gate runs again, and exits 1 if it refuses."""
    from steward.evolution import commands as learning

    report = _read(home, name)
    key = report.proposals[0].key
    this_home = open_home(home)
    if not content_hash:
        learning.check_approvable(this_home, key)
        content_hash = _confirm_approval(report, as_json)
    breaches = learning.approve(this_home, key, content_hash)
    after = _read(home, key).proposals[0]
    if as_json:
        print_json({"broken": list(breaches), "proposal": after})
    elif after.commit:
        console.print(
            f"{key} is in force from the next step, on probation: {one_line(after.reason)}."
        )
        console.print(f"To undo it: {command_line(f'learnings revert {key}', home)}")
    else:
        console.print(f"The gate refused {key}:", style="red")
        for invariant, why in breaches.items():
            console.print(f"  {invariant}: {one_line(why)}")
    raise typer.Exit(1 if breaches else 0)


@commands.command()
def revert(
    name: Name,
    reason: Annotated[str, typer.Option(help="For the commit and the journal.")] = "",
    home: options.HomePath = DEFAULT_HOME,
    as_json: options.Json = False,
) -> None:
    """Take a learning out of force, from the next step on."""
    from steward.evolution import commands as learning
    from steward.evolution.registry import operators_reason

    proposal = _read(home, name).proposals[0]
    learning.revert(open_home(home), proposal.revertible_id(), operators_reason(reason))
    if as_json:
        print_json(_read(home, proposal.key).proposals[0])
    else:
        was = "was already" if proposal.revert else "is now"
        console.print(f"{proposal.key} {was} out of force.")


def _agree_to_pay(yes: bool, estimate: "Estimate") -> bool:
    """Asks only at a terminal, so that a script goes ahead."""
    from steward.cli.lab import cost_sentence

    errors.print(f"Replays are due. {cost_sentence(estimate)}")
    at_terminal = sys.stdin is not None and sys.stdin.isatty()
    return yes or not at_terminal or agrees("Go ahead?")


def _read(home: Path, name: str | None = None) -> "Learnings":
    from steward.evolution import overview as report

    this_home = open_home(home)
    with this_home.journal() as journal:
        return report.learnings(journal, this_home.prompts, name)


def _confirm_approval(report: "Learnings", as_json: bool) -> str:
    """Asks for approval. Returns the hash of what was shown, so only that can be applied."""
    from steward.evolution.page import proposal_blocks

    proposal = report.proposals[0]
    if not as_json:
        show(proposal_blocks(report))
        if agrees("Put exactly this in force?"):
            return proposal.content_hash or ""
    raise InputError(
        "Nothing was approved. Answer yes, or pass --hash with the content hash from "
        f"`steward learnings show {proposal.key}`."
    )
