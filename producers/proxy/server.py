"""Passes HTTP through to one upstream server, unchanged and unbuffered."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

import aiohttp
import msgspec
import structlog
from aiohttp import hdrs, web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from ...rules.errors import BadInput, OnrecordError
from ...store.home import Home
from ..recorder import Recorder
from . import ollama
from .exchange import READABLE_ENCODINGS, Copy, Exchange
from .ollama import Digests
from .tap import Tap

NAMES = ("citizen", "channel", "digest", "wrapper")

_OUR_HEADERS = "x-onrecord-"
_CHAT_PATHS = ("/chat/completions", *ollama.PATHS)
_OTHER_MODEL_PATHS = ("/v1/responses", "/v1/completions", "/v1/messages")
# These describe one connection, and not the message (RFC 9110, section 7.6.1).
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_LOCAL_SUFFIXES = (".localhost", ".local", ".internal")
_SMALL_BODY_BYTES = 2**20
_MAX_HEADER_BYTES = 2**16
_CONNECT_SECONDS = 10
# Under the five seconds after which uvicorn and llama.cpp close an idle connection, perhaps as it is being used again.
_IDLE_SECONDS = 4
_PARTING_SECONDS = 10

log = structlog.get_logger()


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """`names` gives the citizen, channel, digest and wrapper of requests whose headers do not."""

    upstream: str
    port: int
    host: str = "127.0.0.1"
    names: Mapping[str, str] = {}
    allowed_hosts: tuple[str, ...] = ()


class Running(NamedTuple):
    url: str
    upstream: str
    tap: Tap


@asynccontextmanager
async def proxying(home: Home, settings: Settings) -> AsyncIterator[Running]:
    """Serve until the block ends; then let requests under way finish, and record what is waiting."""
    upstream = _root_of(settings)
    async with AsyncExitStack() as stack:
        client = await stack.enter_async_context(_client())
        recorder = Recorder(home)
        stack.push_async_callback(asyncio.to_thread, recorder.close)
        tap = Tap(recorder, Digests(client, upstream))
        stack.push_async_callback(tap.close)
        server = web.Server(
            _Forwarder(client, upstream, settings, tap).handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            # aiohttp's own messages quote malformed requests, credentials and all.
            logger=logging.Logger("silent", logging.CRITICAL + 1),
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        runner = web.ServerRunner(server, shutdown_timeout=_PARTING_SECONDS)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, settings.host, settings.port, backlog=1024).start()
        except OSError as error:
            raise OnrecordError(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from None
        yield Running(str(URL.build(scheme="http", host=settings.host, port=runner.addresses[0][1])), upstream, tap)


def _root_of(settings: Settings) -> str:
    """The upstream's URL without `/v1`. Errors do not repeat it, since it may hold a key."""
    try:
        url = URL(settings.upstream if "://" in settings.upstream else f"http://{settings.upstream}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput("--upstream must be an http or https URL, such as http://127.0.0.1:11434")
    if url.user or url.password or url.query_string or url.fragment:
        raise BadInput("--upstream takes no credentials or query; the clients' own are passed on")
    if url.port == settings.port and (
        url.host == settings.host or {url.host, settings.host} <= {*_LOOPBACK, "0.0.0.0"}
    ):
        raise BadInput("--upstream is the proxy's own address; give the proxy another --port")
    return str(url).rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")


def _client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        # One client's cookies must not reach the upstream with another's request.
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=(hdrs.USER_AGENT, hdrs.ACCEPT, hdrs.ACCEPT_ENCODING, hdrs.CONTENT_TYPE),
        auto_decompress=False,
        max_line_size=_MAX_HEADER_BYTES,
        max_field_size=_MAX_HEADER_BYTES,
    )


class _Forwarder:
    def __init__(self, client: aiohttp.ClientSession, upstream: str, settings: Settings, tap: Tap) -> None:
        self._client, self._upstream, self._settings, self._tap = client, upstream, settings, tap
        self._unannounced = set(_OTHER_MODEL_PATHS)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not request.raw_path.startswith("/"):
            return _refusal(400, "use this address as the base URL, not as an HTTP proxy")
        if not self._may_be_called(request.headers.get(hdrs.HOST, "")):
            return _refusal(403, "this Host is not a local name; start the proxy with --allow-host for it")
        exchange = self._exchange(request)
        try:
            return await self._forward(request, exchange)
        except Exception as error:
            log.error("request_failed", cause=type(error).__name__)
            raise
        finally:
            # Also when the client hangs up, as many do the moment they have the last event.
            if exchange:
                self._tap.add(exchange)

    def _may_be_called(self, host: str) -> bool:
        """The upstream sees its own name as Host, so its guard against DNS rebinding has to be kept here."""
        name = host.partition(":")[0].lower()
        return (
            "." not in name
            or name.replace(".", "").isdigit()
            or name.endswith(_LOCAL_SUFFIXES)
            or name in self._settings.allowed_hosts
            or self._settings.host not in _LOOPBACK
        )

    def _exchange(self, request: web.BaseRequest) -> Exchange | None:
        headers, path = request.headers, request.path.rstrip("/")
        if path in self._unannounced:
            self._unannounced.remove(path)
            log.warning("passed_on_unrecorded", path=path, reason="only chat completions are recorded")
        if request.method != "POST" or not path.endswith(_CHAT_PATHS) or f"{_OUR_HEADERS}skip" in headers:
            return None
        names = {name: headers.get(_OUR_HEADERS + name) or self._settings.names.get(name, "") for name in NAMES}
        return Exchange(path, names, headers.get(hdrs.CONTENT_ENCODING, ""), headers.get(hdrs.AUTHORIZATION))

    async def _forward(self, request: web.BaseRequest, exchange: Exchange | None) -> web.StreamResponse:
        headers = _end_to_end(request.headers)
        if exchange and hdrs.ACCEPT_ENCODING in headers:
            headers[hdrs.ACCEPT_ENCODING] = _readable(headers[hdrs.ACCEPT_ENCODING])
        try:
            reply = await self._client.request(
                request.method,
                URL(self._upstream + request.raw_path, encoded=True),
                headers=headers,
                data=await _body(request, exchange and exchange.request),
                allow_redirects=False,
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            log.warning("upstream_failed", upstream=self._upstream, cause=type(error).__name__)
            if exchange:
                exchange.status = 502
            return _refusal(502, f"no reply from {self._upstream} ({type(error).__name__})")
        async with reply:
            return await _relay(request, reply, exchange)


async def _body(request: web.BaseRequest, copy: Copy | None) -> bytes | AsyncIterator[bytes] | None:
    async def chunks() -> AsyncIterator[bytes]:
        async for chunk in request.content.iter_any():
            if copy:
                copy.add(chunk)
            yield chunk

    if not request.body_exists:
        return None
    if request.headers.get(hdrs.EXPECT, "").lower() == "100-continue" and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    if request.content_length is not None and request.content_length <= _SMALL_BODY_BYTES:
        return b"".join([chunk async for chunk in chunks()])
    return chunks()


async def _relay(request: web.BaseRequest, reply: aiohttp.ClientResponse, copy: Exchange | None) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=_end_to_end(reply.headers))
    if copy:
        copy.status, copy.reply.encoding = reply.status, reply.headers.get(hdrs.CONTENT_ENCODING, "")
    try:
        await response.prepare(request)
        async for chunk in reply.content.iter_any():
            if copy:
                copy.reply.add(chunk)
                copy.ended = reply.content.at_eof()
            await response.write(chunk)
        if copy:
            copy.ended = True
        await response.write_eof()
    except (aiohttp.ClientError, OSError):
        # The client must see a broken reply as broken, and not as one that ended early.
        if request.transport:
            request.transport.close()
    return response


def _end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    dropped = _HOP_BY_HOP.union(name.strip() for name in headers.get(hdrs.CONNECTION, "").lower().split(","))
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if (folded := name.lower()) not in dropped and not folded.startswith(_OUR_HEADERS)
    )


def _readable(accepted: str) -> str:
    """The encodings that the client accepts, less those in which the reply could not be recorded."""
    kept = [one for one in accepted.split(",") if one.partition(";")[0].strip().lower() in READABLE_ENCODINGS]
    return ",".join(kept).strip() or "identity"


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"message": f"onrecord proxy: {message}", "type": "proxy_error"}}, status=status)
