import asyncio
import gzip
import json
import re
import sys
from contextlib import asynccontextmanager, suppress

import aiohttp
import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from nats_servers import free_port
from structlog.testing import capture_logs

from onrecord.producers.proxy import exchange
from onrecord.producers.proxy.server import Settings, proxying
from onrecord.rules.errors import BadInput, StoreError
from onrecord.rules.record import Passage
from onrecord.store.gauges import Gauges

KEY = "sk-very-secret"
DIGEST = "ab" * 32
CHAT = [{"role": "system", "content": "The pool has 25 nodes."}, {"role": "user", "content": "How many nodes?"}]
REQUEST = {"model": "brain", "messages": CHAT}
CALL = {"id": "c1", "type": "function", "function": {"name": "count", "arguments": "{}"}}


def completion(*texts, **message):
    choices = [{"message": {"role": "assistant", "content": t, **message}, "finish_reason": "stop"} for t in texts]
    return json.dumps({"model": "brain@main", "choices": choices}, ensure_ascii=False).encode()


def event(text=None, finish=None, index=0, **delta):
    choice = {"index": index, "delta": {"content": text, **delta}, "finish_reason": finish}
    return b"data: %s\r\n\r\n" % json.dumps({"model": "brain", "choices": [choice]}, ensure_ascii=False).encode()


DONE = b"data: [DONE]\n\n"
BREAK = None


class Upstream:
    """Replies with `chunks`: bytes to send, an event to wait for, or BREAK to drop the connection."""

    def __init__(self):
        self.status, self.headers, self.chunks = 200, {"Content-Type": "application/json"}, [completion("25")]
        self.tags, self.requests, self.dropped = None, [], asyncio.Event()

    async def handle(self, request):
        if request.path == "/api/tags":
            return web.json_response({"models": self.tags}) if self.tags else web.Response(status=404)
        self.requests.append((request.method, request.raw_path, request.headers, await request.content.read()))
        response = web.StreamResponse(status=self.status, headers=self.headers)
        await response.prepare(request)
        try:
            for chunk in self.chunks:
                if chunk is BREAK:
                    request.transport.close()
                else:
                    await (chunk.wait() if isinstance(chunk, asyncio.Event) else response.write(chunk))
        except asyncio.CancelledError:
            self.dropped.set()
            raise
        return response


@pytest.fixture
async def upstream():
    stand_in = Upstream()
    async with RawTestServer(stand_in.handle) as server:
        stand_in.url = str(server.make_url("/v1"))
        yield stand_in


@pytest.fixture
def through(home, upstream):
    @asynccontextmanager
    async def opened(**settings):
        async with (
            proxying(home, Settings(**{"upstream": upstream.url, "port": 0, **settings})) as running,
            aiohttp.ClientSession(running.url, auto_decompress=False, cookie_jar=aiohttp.DummyCookieJar()) as client,
        ):
            yield running, client

    return opened


def recorded(home):
    return [entry.answer for name in home.ledger_names() for entry in home.ledger_named(name).entries()]


async def test_the_official_client_is_served_and_its_chat_recorded(home, upstream, through, monkeypatch):
    """With the bus down, all that the model was shown is recorded, and no credential is."""
    monkeypatch.setenv("NATS_URL", f"nats://127.0.0.1:{free_port()}")
    parts = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "I see."},
        {"role": "user", "content": [{"type": "text", "text": "How many nodes?"}]},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "nodes: 25"},
    ]
    async with (
        through(names={"citizen": "ada", "channel": "web"}) as (running, _),
        openai.AsyncOpenAI(base_url=f"{running.url}/v1", api_key=KEY) as client,
    ):
        reply = await client.chat.completions.create(
            model="brain",
            messages=messages,
            temperature=0.2,
            extra_body={"api_key": KEY},
            extra_headers={"X-Onrecord-Channel": "dm", "X-Onrecord-Digest": "sha256:aa", "X-Onrecord-Wrapper": "w2"},
        )
        assert reply.choices[0].message.content == "25"
    (answer,) = recorded(home)
    assert (answer.question, answer.answer, answer.model) == ("How many nodes?", "25", "brain")
    assert (answer.citizen, answer.channel, answer.digest, answer.wrapper) == ("ada", "dm", "sha256:aa", "w2")
    assert [passage.role for passage in answer.context] == ["system", "user", "attachment", *["assistant"] * 2, "tool"]
    assert (answer.context[-1].text, answer.messages, answer.params) == ("nodes: 25", messages, {"temperature": 0.2})
    headers = upstream.requests[0][2]
    assert (headers["Authorization"], "X-Onrecord-Channel" in headers) == (f"Bearer {KEY}", False)
    assert not any(KEY.encode() in path.read_bytes() for path in home.path.rglob("*") if path.is_file())


async def test_a_stream_is_not_buffered(home, upstream, through):
    """The client has the first piece before the upstream sends the second, and may hang up at [DONE]."""
    seen = asyncio.Event()
    upstream.headers = {"Content-Type": "text/event-stream"}
    upstream.chunks = [event("2"), seen, event("5"), event(finish="stop"), DONE, asyncio.Event()]
    pieces = []
    async with through() as (running, _), openai.AsyncOpenAI(base_url=f"{running.url}/v1", api_key=KEY) as client:
        async for chunk in await client.chat.completions.create(**REQUEST, stream=True):
            pieces.append(chunk.choices[0].delta.content)
            seen.set()
            if chunk.choices[0].finish_reason:
                break
    assert (pieces, [answer.answer for answer in recorded(home)]) == (["2", "5", None], ["25"])


@pytest.mark.parametrize(
    ("status", "chunks", "answers", "skipped"),
    [
        (200, [bytes([byte]) for byte in b": ping\n\n" + event("é25") + event(finish="stop")], ["é25"], None),
        (200, [event("25"), b'data: {"choices": [], "usage": {}}\n\n', DONE], ["25"], None),
        (200, [event("a"), event("b", index=1), event("c", "length"), event("d", "stop", 1)], ["ac", "bd"], None),
        (200, [completion("a", "b", reasoning_content="31?")], ["a", "b"], None),
        (200, [event("2")], [], "cut off"),
        (200, [event("2"), event("5")[:20], BREAK], [], "cut off"),
        (200, [completion("25")[:30], BREAK], [], "cut off"),
        (200, [event("2"), b'data: {"error": {"message": "x"}}\n\n', DONE], [], "error"),
        (200, [event("Let me see."), event(tool_calls=[CALL]), event(finish="stop"), DONE], [], "tool call"),
        (200, [completion(None, tool_calls=[CALL])], [], "tool call"),
        (429, [b'{"error": {"message": "slow down"}}'], [], "error"),
    ],
)
async def test_replies_pass_as_they_are_and_only_answers_count(
    home, upstream, through, status, chunks, answers, skipped
):
    """The client gets the upstream's status and bytes, and sees a break as a break."""
    upstream.status, upstream.chunks, body = status, chunks, BREAK
    async with through() as (running, client), client.post("/v1/chat/completions", json=REQUEST) as reply:
        with suppress(aiohttp.ClientPayloadError):
            body = await reply.read()
    assert (reply.status, body) == (status, BREAK if BREAK in chunks else b"".join(chunks))
    assert [answer.answer for answer in recorded(home)] == answers
    assert (list(running.tap.skipped), running.tap.unrecorded) == ([skipped] if skipped else [], 0)


async def test_a_client_that_hangs_up_stops_the_upstream(home, upstream, through):
    """The model does not go on for nobody, and the half answer is not graded."""
    upstream.chunks = [event("2"), asyncio.Event()]
    async with through() as (running, client):
        reply = await client.post("/v1/chat/completions", json=REQUEST)
        await reply.content.readany()
        reply.close()
        await upstream.dropped.wait()
    assert (recorded(home), running.tap.skipped) == ([], {"cut off": 1})


async def test_other_traffic_passes_unchanged_and_unrecorded(home, upstream, through):
    """Method, path, query, a large body, repeated headers and redirects all pass; cookies are not kept."""
    upstream.status, upstream.headers = 307, [("Location", "/there"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    body = bytes(range(256)) * 10_000
    async with through() as (_, client):
        async with client.put("/files/a%2Fb?x=1&x=2", data=body, expect100=True, allow_redirects=False) as reply:
            assert (reply.status, reply.headers.getall("Set-Cookie")) == (307, ["a=1", "b=2"])
        upstream.status = 200
        async with client.post("/v1/chat/completions", json=REQUEST, headers={"X-Onrecord-Skip": "1"}) as reply:
            assert await reply.read() == completion("25")
    (method, path, _, received), (_, _, headers, _) = upstream.requests
    assert (method, path, received == body, "Cookie" in headers) == ("PUT", "/files/a%2Fb?x=1&x=2", True, False)
    assert recorded(home) == []


async def test_a_compressed_reply_stays_compressed_and_is_recorded(home, upstream, through):
    """Only encodings that can be read are offered to the upstream."""
    upstream.headers, upstream.chunks = {"Content-Encoding": "gzip"}, [gzip.compress(completion("25"))]
    offer = {"Accept-Encoding": "gzip, br, zstd"}
    async with through() as (_, client), client.post("/v1/chat/completions", json=REQUEST, headers=offer) as reply:
        assert await reply.read() == upstream.chunks[0]
    assert (upstream.requests[0][2]["Accept-Encoding"], recorded(home)[0].answer) == ("gzip", "25")


async def test_ollama_is_recorded_under_the_digest_that_its_tag_has_now(home, upstream, through):
    """Both of its own routes are recorded, in a form that can be sent again, and a moved tag is noticed."""
    upstream.tags = [{"name": "brain:latest", "digest": DIGEST}]
    lines = [{"model": "brain", "message": {"content": text}, "done": not text} for text in ("2", "5", "")]
    upstream.chunks = [json.dumps(line).encode() + b"\n" for line in lines]
    async with through() as (running, client):
        await (await client.post("/api/chat", json=REQUEST | {"options": {"temperature": 0, "num_predict": 9}})).read()
        while not running.tap.recorded:
            await asyncio.sleep(0.01)
        upstream.chunks.pop()
        await (await client.post("/api/chat", json=REQUEST)).read()
        upstream.tags = [{"name": "brain:latest", "digest": "cd" * 32}]
        upstream.chunks = [b'{"model": "brain", "response": "31", "done": true}']
        await (
            await client.post("/api/generate", json={"system": CHAT[0]["content"], "prompt": "How many nodes?"})
        ).read()
    chat, generated = recorded(home)
    assert (chat.answer, chat.digest, chat.params) == ("25", f"sha256:{DIGEST}", {"temperature": 0, "max_tokens": 9})
    assert (generated.answer, generated.digest, generated.messages) == ("31", f"sha256:{'cd' * 32}", CHAT)
    assert chat.context == generated.context == (Passage(CHAT[0]["content"], role="system"),)
    assert running.tap.skipped == {"cut off": 1}


@pytest.mark.parametrize("fault", ["disk", "size", "shape"])
async def test_an_answer_that_cannot_be_recorded_is_served_and_counted(home, upstream, through, monkeypatch, fault):
    """The loss is logged without the text, and goes into the host's gauges."""

    def refuse(_answers):
        raise StoreError("database or disk is full")

    if fault == "disk":
        monkeypatch.setattr(home, "record", refuse)
    elif fault == "size":
        monkeypatch.setattr(exchange, "MAX_ROW_BYTES", 50)
    else:
        upstream.chunks = [b'{"choices": "25 nodes"}']
    with capture_logs() as logs:
        async with through() as (_, client), client.post("/v1/chat/completions", json=REQUEST) as reply:
            assert await reply.read() == upstream.chunks[0]
    assert [(entry["event"], entry["log_level"]) for entry in logs] == [("answer_not_recorded", "error")]
    assert ("nodes" in str(logs), Gauges(home).all()["unrecorded"]) == (False, 1)


async def test_a_stopped_upstream_is_a_502(through):
    """The client gets an error in OpenAI's form."""
    async with through(upstream=f"127.0.0.1:{free_port()}") as (_, client), client.get("/v1/models") as reply:
        assert (reply.status, (await reply.json())["error"]["type"]) == (502, "proxy_error")


async def test_a_public_host_name_is_refused_unless_allowed(through):
    """A web page cannot reach the model through the proxy under its own name."""
    hosts = ("localhost:1", "host.docker.internal", "llm.example", "other.example")
    async with through(allowed_hosts=("llm.example",)) as (_, client):
        statuses = [(await client.get("/v1/models", headers={"Host": host})).status for host in hosts]
    assert statuses == [200, 200, 200, 403]


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1:{port}", f"http://me:{KEY}@127.0.0.1:{{port}}", "localhost:{port}/v1"]
)
async def test_an_unusable_upstream_is_refused_without_echo(through, url):
    """Another scheme, credentials in the URL and the proxy's own address are errors at the start."""
    port = free_port()
    with pytest.raises(BadInput, match="--upstream") as error:
        async with through(upstream=url.format(port=port), port=port):
            pass
    assert KEY not in str(error.value)


async def test_the_command_serves_until_stopped_and_logs_no_secret(home, upstream):
    """It prints its address, warns once of a route that it does not record, and stops cleanly with a count."""
    words = ["-m", "onrecord.cli", "proxy", "--upstream", upstream.url, "--port", "0", "--citizen", "ada"]
    process = await asyncio.create_subprocess_exec(sys.executable, *words, stderr=asyncio.subprocess.PIPE)
    try:
        port = int(re.search(rb"clients at http://127\.0\.0\.1:(\d+)/v1", await process.stderr.readline())[1])
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as client:
            for path in ("/v1/responses", "/v1/responses", "/v1/chat/completions"):
                await (await client.post(path, json=REQUEST)).read()
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(f"GET / HTTP/1.1\r\nAuthorization {KEY}\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()
    finally:
        process.terminate()
    said = (await process.communicate())[1].decode()
    assert (process.returncode, said.count("passed_on_unrecorded"), KEY in said) == (0, 1, False)
    assert (said.splitlines()[-1], recorded(home)[0].citizen) == ("Recorded 1 answer.", "ada")
