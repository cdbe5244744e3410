"""The page's few routes, and the server's life from start to Ctrl-C. No route reads a path from a request."""

import contextlib
import json
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from zs3d_jax.io.errors import InputError, brief
from zs3d_jax.io.progress import log
from zs3d_jax.live.board import plain_message
from zs3d_jax.live.guard import Guard
from zs3d_jax.live.session import Session
from zs3d_jax.reporting import pages
from zs3d_jax.reporting.escapes import printable

HOST = "127.0.0.1"
MAX_BYTES = 2**20  # Of a request. The longest real one is the stencil of a lasso.
HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "same-origin", "X-Content-Type-Options": "nosniff"}
POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; frame-ancestors 'none'; base-uri 'none'"
)


def serve(session: Session, port: int, browser: bool) -> None:
    """Runs until Ctrl-C. The slow work is done in this thread, so that Ctrl-C stops it at once."""
    failure = None
    with session.locked(), session.board.listening(), listening(session, port) as (address, guard):
        print(f"{address}/?token={guard.token}", flush=True)
        log.info(
            "Open that address in a browser. Each edit is kept at once, in %s. Ctrl-C stops.", session.folder
        )
        if browser:
            threading.Thread(
                target=webbrowser.open, args=[f"{address}/?ticket={guard.ticket}"], daemon=True
            ).start()
        with contextlib.suppress(KeyboardInterrupt):
            try:
                session.open()
                session.warm_up()
            except Exception as error:
                failure = plain_message(error)
                session.board.post(failure=failure)
                log.info("%s\nThe page shows this too. Ctrl-C stops.", failure)
            while True:
                time.sleep(1)
    if failure:
        raise InputError(failure)


@contextlib.contextmanager
def listening(session: Session, port: int) -> Iterator[tuple[str, Guard]]:
    """Serves in a thread of its own. On leaving, a save that is under way is finished first."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"Cannot use port {port}: {brief(error)}. Give another --port, or none.") from None
    guard = Guard(application(session))
    # No log: a request's line would show the token.
    config = uvicorn.Config(
        guard, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}", guard
        finally:
            server.should_exit = True
            thread.join()


def application(session: Session) -> Starlette:
    def page(request: Request) -> Response:
        nonce = secrets.token_urlsafe(16)
        names = {"title": printable(session.title), "out": printable(str(session.out))}
        html = pages.render(
            "live.html", "zs3d_jax.live", kind=session.kind, model=session.card, nonce=nonce, **names
        )
        return HTMLResponse(html, headers=HEADERS | {"Content-Security-Policy": POLICY.format(nonce)})

    def state(request: Request) -> Response:
        known = request.query_params.get("known", "")
        return _json(session.board.since(int(known[:12]) if known.isdecimal() else 0))

    actions = {"/edit": session.change, "/save": lambda _: session.save(), "/ask": session.ask}
    posts = [Route(path, _endpoint(action), methods=["POST"]) for path, action in actions.items()]
    return Starlette(routes=[Route("/", page), Route("/state", state), *posts], max_body_size=MAX_BYTES)


def _endpoint(action: Callable[[dict[str, Any]], Any]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = await request.body()
        try:
            return _json({"result": await run_in_threadpool(action, _parsed(body))})
        except Exception as error:
            return _json({"error": plain_message(error)}, 400 if isinstance(error, InputError) else 500)

    return endpoint


def _parsed(body: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(request := json.loads(body), dict):
            return request
    raise InputError("The request is not a JSON object. Reload the page.")


def _json(content: Any, status: int = 200) -> Response:
    """In ASCII, which can carry a file name that is not UTF-8."""
    return Response(json.dumps(content, allow_nan=False), status, HEADERS, "application/json")
