"""One attempt at one ask, over each kind of path."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Protocol
from urllib.parse import urlsplit

import msgspec

from ..rules.errors import BadInput
from ..rules.record import in_utc
from .paths import (
    MAX_REPLY_BYTES,
    Ask,
    AskFailed,
    Command,
    Endpoint,
    Kannaka,
    PathDown,
    RateLimited,
    Reply,
    TryAgain,
)

Send = Callable[[Ask], Awaitable[Reply]]


class _Stream(Protocol):
    async def read(self, n: int, /) -> bytes: ...


class _Part(msgspec.Struct, frozen=True):
    type: str = "text"
    text: str = ""


class _Message(msgspec.Struct, frozen=True):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[Any] | None = None


class _Choice(msgspec.Struct, frozen=True):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct, frozen=True):
    choices: list[_Choice]
    model: str | None = None


class _KannakaReply(msgspec.Struct, frozen=True):
    text: str | None = None
    notice: str | None = None
    error: str | None = None


@asynccontextmanager
async def over_http(path: Endpoint) -> AsyncIterator[Send]:
    import aiohttp

    base = urlsplit(path.url)
    route = (base.path.rstrip("/") or "/v1").removesuffix("/chat/completions")
    url = base._replace(path=f"{route}/chat/completions").geturl()
    # Our own asks are not served traffic, so `onrecord proxy` is told not to record them.
    headers = {"Content-Type": "application/json", "X-Onrecord-Skip": "1"}
    if key := os.environ.get(path.api_key_env, "").strip():
        headers["Authorization"] = f"Bearer {key}"

    async def send(ask: Ask) -> Reply:
        try:
            # A redirect would take the text to a host that the operator did not name.
            async with session.post(url, data=_request(path, ask), allow_redirects=False) as response:
                body = await _read(response.content)
        except aiohttp.ClientConnectorError as error:
            cause = type(error.os_error).__name__
            raise TryAgain(PathDown(f"cannot connect to {base.netloc} ({cause}); is the server running?")) from None
        except aiohttp.ClientError as error:
            raise TryAgain(AskFailed(f"the connection to {base.netloc} broke ({type(error).__name__})")) from None
        _check_status(path, response.status, response.headers, body)
        return _reply(body)

    async with aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(total=None)) as session:
        yield send


def _request(path: Endpoint, ask: Ask) -> bytes:
    body = dict(path.params)
    if path.max_tokens is not None:
        body["max_tokens"] = path.max_tokens
    if ask.temperature is not None:
        body["temperature"] = ask.temperature
    body |= ask.params or {}
    body.pop("stream_options", None)
    system = [{"role": "system", "content": path.system}] if path.system else []
    messages = ask.messages or [*system, {"role": "user", "content": ask.text}]
    return msgspec.json.encode(body | {"model": path.model, "messages": messages, "stream": False})


def _check_status(path: Endpoint, status: int, headers: Mapping[str, str], body: bytes) -> None:
    if status == HTTPStatus.OK:
        return
    said = f"{urlsplit(path.url).netloc} answered HTTP {status}"
    if status == HTTPStatus.TOO_MANY_REQUESTS and b"insufficient_quota" in body:
        raise PathDown(f"{said}: the account's quota is spent")
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        raise RateLimited(_retry_after(headers.get("Retry-After", "")))
    if status == HTTPStatus.SERVICE_UNAVAILABLE and "Retry-After" in headers:
        raise RateLimited(_retry_after(headers["Retry-After"]))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise PathDown(f"{said}; check the API key in {path.api_key_env}")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        raise PathDown(f"{said}; check that the URL ends in /v1 and that it serves the model {path.model}")
    if status in range(300, 400):
        raise PathDown(f"{said}, a redirect, which is never followed; give the final URL")
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT):
        raise TryAgain(AskFailed(said))
    raise AskFailed(f"{said}; its own log says why it refused the request")


def _retry_after(header: str) -> float | None:
    """The header holds seconds or an HTTP date."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return (in_utc(parsedate_to_datetime(header)) - datetime.now(UTC)).total_seconds()
    return None


def _reply(body: bytes) -> Reply:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
        choice = completion.choices[0]
    except (ValueError, msgspec.DecodeError, IndexError, RecursionError):
        raise TryAgain(AskFailed("the reply is not a chat completion")) from None
    if choice.message.tool_calls:
        raise AskFailed("the model called a tool instead of answering")
    content = choice.message.content or choice.message.refusal or ""
    text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
    return Reply(text, completion.model or "", choice.finish_reason == "length")


@asynccontextmanager
async def over_nats(path: Kannaka) -> AsyncIterator[Send]:
    import nats.errors
    from nats.aio.client import Client

    if not (url := path.nats_url or os.environ.get("NATS_URL")):
        raise BadInput("the Kannaka path needs its NATS server: give --kannaka-url or set NATS_URL")
    subject = f"KANNAKA.ask.{path.agent}"
    connection, connecting, trouble = Client(), asyncio.Lock(), ""

    async def remember(error: Exception) -> None:
        nonlocal trouble
        trouble = str(error)

    async def connected() -> Client:
        # Reconnecting is left to the client's retries, which end; nats-py's would hold an ask for minutes.
        nonlocal connection
        async with connecting:
            if not connection.is_connected:
                connection = Client()
                await connection.connect(
                    url,
                    name="onrecord-ask",
                    user=os.environ.get("NATS_USER"),
                    password=os.environ.get("NATS_PASSWORD"),
                    error_cb=remember,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                )
        return connection

    async def send(ask: Ask) -> Reply:
        request = msgspec.json.encode({"text": ask.text, "from": path.sender, "mode": "no_recall"})
        try:
            # The client holds the deadline; nats-py only insists on having one.
            message = await (await connected()).request(subject, request, timeout=86_400)
        except nats.errors.NoRespondersError:
            raise TryAgain(PathDown(f"nothing answers on {subject}; is `swarm serve` running?")) from None
        except nats.errors.MaxPayloadError:
            raise AskFailed("the prompt is larger than the NATS server's maximum payload") from None
        except (OSError, nats.errors.Error) as error:
            raise TryAgain(PathDown(f"cannot use Kannaka's NATS server: {trouble or error}")) from None
        return _kannaka_reply(subject, message.data)

    try:
        yield send
    finally:
        if connection.is_connected:
            await connection.close()


def _kannaka_reply(subject: str, body: bytes) -> Reply:
    try:
        reply = msgspec.json.decode(body, type=_KannakaReply)
    except (ValueError, msgspec.DecodeError, RecursionError):
        raise TryAgain(AskFailed(f"the reply on {subject} is not Kannaka's JSON")) from None
    if reply.error and reply.error.startswith("rate limited:"):
        raise RateLimited
    if reply.error:
        raise TryAgain(AskFailed(f"{subject} replied with an error; the agent's log says which"))
    # The notice is the server's last paragraph, not the model's words.
    return Reply((reply.text or "").rstrip().removesuffix((reply.notice or "").strip()).rstrip())


@asynccontextmanager
async def over_pipes(path: Command) -> AsyncIterator[Send]:
    async def send(ask: Ask) -> Reply:
        temperature = "" if ask.temperature is None else str(ask.temperature)
        try:
            process = await asyncio.create_subprocess_exec(
                *path.argv,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,  # It may quote the prompt, and ours is a log.
                env=os.environ | {"ONRECORD_MODEL": path.model, "ONRECORD_TEMPERATURE": temperature},
                start_new_session=True,
            )
        except OSError as error:
            raise PathDown(f"cannot run {path.argv[0]}: {error.strerror}") from None
        assert process.stdin and process.stdout
        try:
            # A command may end without reading.
            if not process.stdin.is_closing():
                process.stdin.write(ask.text.encode())
            process.stdin.close()
            printed = await _read(process.stdout)
            await process.wait()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.stdout.read()
            await process.wait()
            raise
        if process.returncode == os.EX_TEMPFAIL:
            raise RateLimited
        if process.returncode:
            raise TryAgain(AskFailed(f"{path.argv[0]} ended with exit code {process.returncode}"))
        return Reply(printed.decode(errors="replace").strip())

    yield send


async def _read(stream: _Stream) -> bytes:
    body = bytearray()
    while chunk := await stream.read(2**16):
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise AskFailed(f"the reply is longer than {MAX_REPLY_BYTES // 2**20} MiB")
    return bytes(body)
