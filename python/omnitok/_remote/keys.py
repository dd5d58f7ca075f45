"""Decides which key goes to which address.

A key from a service's own variables goes only where that service's SDK would send it: to the
gateway that the environment names, or else to the service's host. Any other server gets `api_key`
or `$OMNITOK_API_KEY`.
"""

import os

from omnitok._remote.servers import Server

#: Unlike Anthropic's key, this is a bearer token.
_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"


class Key:
    """The key for one address. It is read for each request, since keys are rotated."""

    def __init__(
        self, given: str | None, variables: tuple[str, ...], follows: Server | None = None
    ) -> None:
        """`follows` is the service whose variable gave the address, if the caller gave none."""
        self.variables = variables
        self._given = given
        self._follows = follows
        self._address = follows and follows.address_in_environment()
        self._found = self._look_up()

    def text(self) -> str:
        """Return the key, which is empty if there is none."""
        # If the environment now names another address, its key is not meant for this one.
        if self._follows is None or self._follows.address_in_environment() == self._address:
            self._found = self._look_up()
        key = self._found[1].strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("the API key has a character that no key has; copy it again")
        return key

    def header(self, server: Server) -> dict[str, str]:
        """Return the header that carries the key to this kind of server."""
        key = self.text()
        is_bearer = self._found[0] == _BEARER_VARIABLE
        name, prefix = ("Authorization", "Bearer ") if is_bearer else server.key_header
        return {name: prefix + key} if key else {}

    def _look_up(self) -> tuple[str, str]:
        """Return the variable that has the key, if any does, and the key."""
        if self._given is not None:
            return "", self._given
        variable = next(filter(os.environ.get, self.variables), "")
        return variable, os.environ.get(variable, "")
