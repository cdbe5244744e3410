"""Lets in only the user who started the server: not other users of the machine, and not other web pages."""

import re
import secrets

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

# Any port, since a tunnel may change it. A web page that points its own name at this machine still fails.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?")


class Guard:
    """Every request needs the `token`. The `ticket` can be exchanged for it, once.

    A browser is started with the ticket, because other users can read the arguments of a running program.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.token, self.ticket = app, secrets.token_urlsafe(32), secrets.token_urlsafe(32)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._answer(HTTPConnection(scope)) or self.app)(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """None lets the request through."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not OWN_HOST.fullmatch(host):
            return PlainTextResponse("This page answers only at 127.0.0.1 or localhost.", 403)
        if origin not in (None, f"http://{host}"):
            return PlainTextResponse("Requests from other pages are refused.", 403)
        if _matches(request.query_params.get("ticket", ""), self.ticket):
            self.ticket = secrets.token_urlsafe(32)
            return RedirectResponse(f"/?token={self.token}")
        if not _matches(request.query_params.get("token", ""), self.token):
            return PlainTextResponse(
                "Open the whole address that `zs3d label` printed. It is new each time.", 403
            )
        return None


def _matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
