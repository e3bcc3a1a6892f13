"""Access control for the console: allowed host names, the token and the session cookie."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from steward.errors import InputError

TOKEN_VARIABLE = "STEWARD_WEB_TOKEN"
SESSION_LIFE = timedelta(days=30)

_TOKEN = re.compile(r"[!-~]{20,200}")
_NAME = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?")
_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d{1,5})?")
# Version 1.0.0 gave out sessions without the random part.
_SESSION = re.compile(r"(([0-9]{1,12})(?:-[0-9a-f]{16})?)\.([0-9a-f]{64})")
_MAKE_ONE = 'python -c "import secrets; print(secrets.token_urlsafe())"'


@dataclass(frozen=True, slots=True)
class Access:
    """With a token, everything of substance needs it. Without one, only alerts can be cleared."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    names: frozenset[str] = frozenset()
    """Host names that it answers to, besides localhost."""
    token: str | None = field(default=None, repr=False)
    commands: bool = False
    """Whether it takes pause, resume, lock, unlock and flatten."""

    @classmethod
    def checked(
        cls, host: str, names: Iterable[str], environ: Mapping[str, str], commands: bool = False
    ) -> Self:
        host = "127.0.0.1" if host == "localhost" else host
        known, token = frozenset(name.lower() for name in names), environ.get(TOKEN_VARIABLE)
        if (address := _address(host)) is None:
            raise InputError(
                f"{host[:60]!r} is not an IP address. Give --host one such as 127.0.0.1, and a "
                "name with --allow-host."
            )
        if odd := sorted(name for name in known if not _NAME.fullmatch(name)):
            raise InputError(
                f"{odd[0][:60]!r} is not a host name. Write it like steward.example, with no "
                "scheme, port or wildcard."
            )
        if token is not None and not _TOKEN.fullmatch(token):
            raise InputError(
                f"{TOKEN_VARIABLE} must be 20 to 200 ASCII characters without spaces. "
                f"Make one with: {_MAKE_ONE}"
            )
        if token is None and (known or not address.is_loopback):
            raise InputError(
                f"Other machines could reach the console at {min(known, default=host)}, so it "
                f"needs a token. Set {TOKEN_VARIABLE} in the environment or in .env. "
                f"Make one with: {_MAKE_ONE}"
            )
        if token is None and commands:
            raise InputError(
                f"--allow-commands needs a token. Set {TOKEN_VARIABLE} in the environment or in "
                f".env. Make one with: {_MAKE_ONE}"
            )
        return cls(host, known, token, commands)

    def answers_to(self, host_header: str) -> bool:
        """An unknown name may be a hostile site's, pointed at this machine. A number cannot be."""
        if (found := _HOST_HEADER.fullmatch(host_header.lower())) is None:
            return False
        name = (found[1] or found[2]).removesuffix(".")
        if (address := _address(name)) is not None:
            return address.is_loopback or self.token is not None
        return name == "localhost" or name in self.names

    def accepts(self, offered: str) -> bool:
        return self.token is not None and hmac.compare_digest(
            self._signed(f"token {offered}"), self._signed(f"token {self.token}")
        )

    @property
    def cookie(self) -> str:
        """Cookies ignore ports, so two consoles on one machine must not share a name."""
        return f"steward_{self._signed('cookie')[:6]}"

    def session(self, now: datetime) -> str:
        """Proof of a login that does not hold the token, and ends when the token changes."""
        name = f"{int((now + SESSION_LIFE).timestamp())}-{secrets.token_hex(8)}"
        return f"{name}.{self._signed(f'session {name}')}"

    def honours(self, session: str, now: datetime) -> str | None:
        """The session's name, which is no secret, if it is genuine and has time left."""
        if self.token is None or (found := _SESSION.fullmatch(session)) is None:
            return None
        name, ends, signature = found.groups()
        genuine = hmac.compare_digest(signature, self._signed(f"session {name}"))
        return name if genuine and now.timestamp() < int(ends) else None

    def _signed(self, text: str) -> str:
        return hmac.digest((self.token or "").encode(), text.encode(), "sha256").hex()


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None
