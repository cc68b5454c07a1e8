"""The routes, and the checks that every request passes: Host, Origin, token and role."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog
from aiohttp import web

from ...bus.connection import describe
from ...rules.errors import BadInput, Conflict, OnrecordError
from . import answers, gate, hosts, metrics, probes, rates, regrade
from .access import METRICS_TOKEN_FILE, Role, Tokens, Visitor
from .rendering import link, render
from .site import Asked, NotFound, Shown, Site

_COOKIE = "onrecord"
_MAX_FORM_BYTES = 4096
# Any port, so that the page works through an SSH tunnel. Another name is a site that points its DNS at loopback.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self';"
        " base-uri 'none'; frame-ancestors 'none'"
    ),
    # `no-referrer` would also blank the Origin of the page's own forms.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_REFUSALS: dict[Role, str] = {
    "operator": "Votes are cast under a grader's name. Make a grader's link on the Regrade view.",
    "grader": "A grader's link opens the blind pack and nothing else.",
    "metrics": "This token opens /metrics and nothing else.",
}

Responder = Callable[[Site, Asked], web.Response]
log = structlog.get_logger()


def _page(template: str, view: Callable[[Site, Asked], Shown]) -> Responder:
    def respond(site: Site, asked: Asked) -> web.Response:
        return _html(render(template, asked.visitor, site, view(site, asked) | {"asked": asked}))

    return respond


def _vote(site: Site, asked: Asked) -> web.Response:
    regrade.cast_vote(site, asked)
    return web.Response(status=303, headers={"Location": link(asked.visitor, "/ballot", skip=asked.number("skip"))})


def _metrics(site: Site, _: Asked) -> web.Response:
    return web.Response(body=metrics.exposition(site), headers={"Content-Type": metrics.CONTENT_TYPE})


class Route(NamedTuple):
    path: str
    respond: Responder
    roles: tuple[Role, ...] = ("operator",)
    method: str = "GET"


ROUTES = (
    Route("/", _page("rates", rates.rates)),
    Route("/gate", _page("gate", gate.standings)),
    Route("/gate/{verdict}", _page("verdict", gate.stored_verdict)),
    Route("/probes", _page("probes", probes.runs)),
    Route("/probes/{run}", _page("samples", probes.samples)),
    Route("/answers", _page("answers", answers.listing)),
    Route("/answers/{ledger}/{seq}", _page("answer", answers.one_answer)),
    Route("/regrade", _page("regrade", regrade.packs)),
    Route("/hosts", _page("hosts", hosts.hosts)),
    Route("/ballot", _page("ballot", regrade.next_item), ("grader",)),
    Route("/ballot", _vote, ("grader",), "POST"),
    Route("/metrics", _metrics, ("operator", "metrics")),
)


def make_app(site: Site, threads: Executor) -> web.Application:
    """Every route is there twice: at its own path for a token, and under the visitor's base for the cookie."""
    app = web.Application(middlewares=[_guard], client_max_size=_MAX_FORM_BYTES)
    app.router.add_static("/assets", Path(__file__).with_name("assets"))
    for route in ROUTES:
        for base in ("", "/{base:[0-9a-f]{16}}"):
            app.router.add_route(route.method, base + route.path, partial(_handle, site, threads, route))
    app.on_response_prepare.append(_add_headers)
    return app


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # Text must not stay behind in a browser's cache, where `forget` cannot reach it.
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/assets/") else "no-store"


@web.middleware
async def _guard(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if not _LOOPBACK.fullmatch(host):
        return _problem(403, "Wrong host", "This page answers only as 127.0.0.1 or localhost.")
    if origin != f"http://{host}" and (origin is not None or request.method == "POST"):
        return _problem(403, "Wrong origin", "This page takes requests only from itself.")
    try:
        return await handler(request)
    except web.HTTPNotFound:
        return _problem(404, "Not found", "There is nothing at this address.")
    except web.HTTPException:
        raise
    except Exception as error:
        # The address may hold a token, and an error's own words a user's text.
        log.error("page_failed", error=describe(error))
        return _problem(500, "This view failed", describe(error))


async def _handle(site: Site, threads: Executor, route: Route, request: web.Request) -> web.Response:
    fields: dict[str, list[str]] = defaultdict(list)
    for name, value in (*request.match_info.items(), *(await request.post()).items(), *request.query.items()):
        fields[name].append(str(value))
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    in_link = fields.pop("token", [""])[0]
    token = in_link or (credentials.strip() if scheme.lower() == "bearer" else request.cookies.get(_COOKIE, ""))

    def respond() -> web.Response:
        if not (visitor := Tokens(site.home).visitor(token)):
            return _unknown_visitor(route)
        response = _respond(site, route, Asked(visitor, f"http://{request.host}", dict(fields)))
        if in_link and visitor.role != "metrics":
            response.set_cookie(_COOKIE, token, path=f"{visitor.base}/", httponly=True, samesite="Lax")
        return response

    return await asyncio.get_running_loop().run_in_executor(threads, respond)


def _respond(site: Site, route: Route, asked: Asked) -> web.Response:
    visitor = asked.visitor
    if visitor.role not in route.roles:
        return _problem(403, "Not for this link", _REFUSALS[visitor.role], visitor, site)
    try:
        return route.respond(site, asked)
    except BadInput as error:
        status, title = (404, "Not found") if isinstance(error, NotFound) else (400, "That cannot be done")
        return _problem(409 if isinstance(error, Conflict) else status, title, _sentence(error), visitor, site)


def _sentence(error: OnrecordError) -> str:
    return f"{str(error)[:1].upper()}{str(error)[1:]}."


def _unknown_visitor(route: Route) -> web.Response:
    advice = "Open the link that `onrecord up` printed; `onrecord page` prints it again. A grader needs a link too."
    if "metrics" in route.roles:
        advice = f"Send the contents of the home's `{METRICS_TOKEN_FILE}` as a bearer token."
    response = _problem(401, "This page needs its token", advice)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _problem(
    status: int, title: str, message: str, visitor: Visitor | None = None, site: Site | None = None
) -> web.Response:
    return _html(render("problem", visitor, site, {"heading": title, "message": message}), status)


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html")
