"""`steward serve`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from steward.cli import options
from steward.cli.options import DEFAULT_HOME
from steward.cli.output import errors
from steward.errors import InputError
from steward.market.clock import WallClock
from steward.render.wording import plain

commands = typer.Typer()

HostOption = Annotated[
    str,
    typer.Option(
        "--host",
        metavar="ADDRESS",
        help="The console's address. Any but loopback needs STEWARD_WEB_TOKEN.",
    ),
]
PortOption = Annotated[
    int, typer.Option("--port", min=0, max=65535, help="The console's port; 0 takes a free one.")
]
NamesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host", metavar="NAME", help="A host name to answer to. Needs STEWARD_WEB_TOKEN."
    ),
]
CommandsOption = Annotated[
    bool,
    typer.Option(
        "--allow-commands",
        help="Let the console pause, resume, lock, unlock and flatten. Needs STEWARD_WEB_TOKEN.",
    ),
]
DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8470


@commands.command(rich_help_panel="Operators")
def serve(
    port: PortOption = DEFAULT_PORT,
    host: HostOption = DEFAULT_HOST,
    names: NamesOption = None,
    data: Annotated[
        Path | None, typer.Option(help="A data folder for analyses. Unset: the live sources.")
    ] = None,
    allow_commands: CommandsOption = False,
    home: options.HomePath = DEFAULT_HOME,
    attached: Annotated[bool, typer.Option("--attached", hidden=True)] = False,
) -> None:
    """Open the journal in a browser, with a JSON API, /healthz and /metrics."""
    from steward.web.access import Access
    from steward.web.child import follow_parent

    if attached:
        follow_parent()

    from steward.home import Home

    this_home = Home(home)
    access = Access.checked(host, names or (), this_home.environ, allow_commands)
    if data and not data.exists():
        raise InputError(f"There is nothing at {data}. Give --data a data folder or a price file.")
    # Read now, so that a mistake in the file is one message here and not an error on every page.
    this_home = Home(home, this_home.settings)
    with this_home.journal() as journal:
        from steward.web.server import listen, url_of, web_server
        from steward.web.site import Site

        server = web_server(Site(this_home, journal, WallClock(), access, data))
        with listen(access.host, port) as listener, suppress(KeyboardInterrupt):
            errors.print(f"Serving {plain(this_home.path)} at {url_of(listener)}")
            server.run([listener])
