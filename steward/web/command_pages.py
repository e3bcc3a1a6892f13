"""Pause, resume, lock, unlock and flatten: the confirmation, the command and what became of it."""

import secrets
import shlex
from collections.abc import Iterator
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from steward.errors import InputError
from steward.journal.records import Command
from steward.operations.command_progress import command_progress, command_title, recent_commands
from steward.operations.commands import (
    LONGEST_REASON,
    flatten_caveats,
    give_command_once,
    resume_caveats,
    when_it_applies,
)
from steward.operations.known_symbols import did_you_mean, universe
from steward.operations.status import Status
from steward.render.wording import one_line
from steward.web.rendering import page
from steward.web.site import CurrentSite, Form, RowId, Site, SymbolQuery

router = APIRouter(include_in_schema=False)

Offered = Literal["pause", "resume", "lock", "unlock", "flatten"]
"""All that the console can tell the order writer. None of them places a purchase."""

_MOST_RECENT = 20
_LONGEST_KEY = 64


@router.get("/commands")
def commands(site: CurrentSite) -> Response:
    return page(
        site,
        "commands.html",
        status=site.status(),
        recent=recent_commands(site.journal, _MOST_RECENT),
        unavailable=_unavailable(site),
    )


@router.get("/commands/given/{command_id}")
def given(site: CurrentSite, command_id: RowId) -> Response:
    status = site.status()
    return page(
        site,
        "command_given.html",
        command=command_progress(site.journal, command_id),
        status=status,
        when=when_it_applies(status, _in_backticks),
    )


@router.get("/commands/{name}")
def confirm(site: CurrentSite, name: Offered, symbol: SymbolQuery = None) -> Response:
    _check_subject(Command(name), symbol)
    return _confirmation(site, Command(name), symbol, secrets.token_urlsafe(16))


@router.post("/commands/{name}")
def give(
    request: Request, site: CurrentSite, name: Offered, form: Form, symbol: SymbolQuery = None
) -> Response:
    """The symbol is in the address, as on the page that confirmed it."""
    if reason := _unavailable(site):
        raise HTTPException(403, reason)
    command, key, reason = Command(name), form.get("key", ""), form.get("reason", "")
    _check_subject(command, symbol)
    # A symbol that was misplaced or left blank must not turn into "flatten everything".
    lost_symbol = form.keys() - {"key", "reason"} or (request.url.query and symbol is None)
    if lost_symbol or not 0 < len(key) <= _LONGEST_KEY:
        raise InputError("The command was not confirmed. Give it again from the Commands page.")
    try:
        if not one_line(reason):
            raise InputError("The reason is empty. Say why, for the journal.")
        before = site.status()
        command_id = give_command_once(site.journal, before, command, symbol, reason, key)
    except InputError as refusal:
        return _confirmation(site, command, symbol, key, reason, str(refusal))
    return RedirectResponse(f"/commands/given/{command_id}", 303)


def _unavailable(site: Site) -> str | None:
    """Why no command can be given from here."""
    if not site.access.commands:
        return (
            "This console gives no commands. For that, start it with --allow-commands and a token."
        )
    return None if site.is_writable else "This home is read-only, so it takes no commands."


def _check_subject(command: Command, symbol: str | None) -> None:
    if symbol is None and command in (Command.LOCK, Command.UNLOCK):
        raise InputError(f"Name the symbol to {command}.")
    if symbol is not None and command in (Command.PAUSE, Command.RESUME):
        raise InputError(f"{command.capitalize()} is for all symbols. For one, use lock or unlock.")


def _confirmation(
    site: Site,
    command: Command,
    symbol: str | None,
    key: str,
    reason: str = "",
    refusal: str | None = None,
) -> Response:
    status = site.status()
    words = "steward", command, symbol, "--reason", "say why", "--home", site.home.path.absolute()
    return page(
        site,
        "command_confirm.html",
        400 if refusal else 200,
        title=command_title(command, symbol),
        command=command,
        symbol=symbol,
        status=status,
        caveats=list(_caveats(site, status, command, symbol)),
        when=when_it_applies(status, _in_backticks),
        unavailable=_unavailable(site),
        to_type=shlex.join(str(word) for word in words if word),
        key=key,
        reason=reason,
        longest_reason=LONGEST_REASON,
        refusal=refusal,
    )


def _caveats(site: Site, status: Status, command: Command, symbol: str | None) -> Iterator[str]:
    held = status.held
    if command is Command.FLATTEN:
        if symbol and symbol not in held:
            yield f"At the last tick the account held no {symbol}. {did_you_mean(symbol, held)}"
        yield from flatten_caveats(status, symbol, _in_backticks)
    elif command is Command.RESUME:
        if status.restrictions.paused is None:
            yield "Entries are not paused."
        yield from resume_caveats(status)
    elif command is Command.UNLOCK and symbol not in status.restrictions.locks:
        yield f"{symbol} is not locked."
    elif command is Command.LOCK and symbol and symbol not in held:
        known = universe(site.home)
        if known and symbol not in known:
            yield f"{symbol} is not in the universe. {did_you_mean(symbol, known)}"


def _in_backticks(arguments: str) -> str:
    return f"`steward {arguments}`"
