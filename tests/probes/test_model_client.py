import asyncio
import json
import os
import sys

import nats
import pytest
from probe_models import HASTY, model_server

from onrecord.producers.client import Patience, open_client
from onrecord.producers.paths import Ask, AskFailed, Command, Endpoint, Kannaka, PathDown
from onrecord.rules.errors import BadInput
from onrecord.rules.record import Passage

ASK = Ask("How many?", (Passage("There are 4."),), temperature=0.5)
TEXT = "Record excerpt:\nThere are 4.\n\nQuestion: How many?"


async def answer(path, ask=ASK, patience=HASTY, on_wait=None):
    async with open_client(path, patience, on_wait) as client:
        return (await client.ask(ask)).text


def in_turn(*replies):
    waiting = iter(replies)
    return lambda _: next(waiting)


@pytest.mark.parametrize("ending", ["/v1", "/v1/", "", "/v1/chat/completions"])
async def test_endpoint_request(ending, monkeypatch):
    """An endpoint gets the record and question, the temperature and the key, however its base URL is spelled."""
    monkeypatch.setenv("MODEL_KEY", "sesame")
    with model_server(lambda _: "4") as server:
        path = Endpoint(server.url.removesuffix("/v1") + ending, "m", "Be brief.", "MODEL_KEY", 9, {"top_p": 0.5})
        assert await answer(path) == "4"
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TEXT}]
    assert server.requests == [
        {"model": "m", "messages": messages, "temperature": 0.5, "max_tokens": 9, "top_p": 0.5, "stream": False}
    ]
    assert (server.last[0], server.last[1]["Authorization"]) == ("/v1/chat/completions", "Bearer sesame")
    assert server.last[1]["X-Onrecord-Skip"] == "1"


async def test_stored_request():
    """Stored messages and parameters go as they are, bar the model and streaming."""
    messages = [{"role": "system", "content": "Old."}, {"role": "user", "content": "Hi", "name": "x"}]
    params = {"temperature": 1, "seed": 3, "model": "old", "stream": True, "stream_options": {}}
    with model_server(lambda _: "Hello") as server:
        await answer(Endpoint(server.url, "new", "Unused."), Ask("Hi", (), 0.2, messages, params))
    assert server.requests == [{"model": "new", "messages": messages, "temperature": 1, "seed": 3, "stream": False}]


async def test_rate_limits_are_not_failures():
    """Rate limits are waited out, for as long as the server says, without using up the retries."""
    limited, waits = (429, {"Retry-After": "0.003"}, {}), []
    with model_server(in_turn(*[limited] * 6, (500, {}, {}), "4")) as server:
        assert await answer(Endpoint(server.url, "m"), on_wait=waits.append) == "4"
    assert waits == [0.003] * 6


@pytest.mark.parametrize(
    ("reply", "failure", "cause", "attempts"),
    [
        ((500, {}, {"error": TEXT}), AskFailed, "HTTP 500", 3),
        ((400, {}, {"error": TEXT}), AskFailed, "HTTP 400", 1),
        ((401, {}, {}), PathDown, "OPENAI_API_KEY", 1),
        ((404, {}, {}), PathDown, "/v1", 1),
        ((307, {"Location": "/elsewhere"}, {}), PathDown, "redirect", 1),
        ((429, {}, {"error": {"code": "insufficient_quota"}}), PathDown, "quota", 1),
        ((429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, {}), PathDown, "rate limited", 1),
        ((200, {}, {"choices": []}), AskFailed, "not a chat completion", 3),
        ((200, {}, {"choices": [{"message": {"tool_calls": [{}]}}]}), AskFailed, "tool", 1),
        (" \n", AskFailed, "empty", 3),
    ],
)
async def test_failures(reply, failure, cause, attempts):
    """A failure is raised, never returned as an answer; it is retried only if it may pass, and quotes no text."""
    with model_server(lambda _: reply) as server, pytest.raises(failure, match=cause) as raised:
        await answer(Endpoint(server.url, "m"))
    assert len(server.requests) == attempts
    assert "How many" not in str(raised.value)


async def test_a_broken_path_is_given_up():
    """After a few failures in a row, the rest of a long run is not asked."""
    with model_server(lambda _: (400, {}, {})) as server:
        async with open_client(Endpoint(server.url, "m"), HASTY) as client:
            failures = await client.ask_each([(number, ASK) for number in range(100)], None)
    assert len(failures) == len(server.requests) == 5


@pytest.mark.parametrize("url", ["localhost:1/v1", "ftp://localhost/v1", "http://localhost:x/", "http://a:b@localhost"])
def test_bad_urls(url):
    """A URL that cannot be used is refused before any request."""
    with pytest.raises(BadInput, match="URL"):
        Endpoint(url, "m")


@pytest.mark.parametrize(
    ("host", "local"),
    [("localhost", True), ("127.0.0.1", True), ("[::1]", True), ("localhost.invalid", False), ("192.0.2.1", False)],
)
def test_on_this_host(host, local):
    """Only loopback counts as this host; the name is judged without being looked up."""
    assert Endpoint(f"http://{host}:1/v1", "m").on_this_host is local


async def test_command():
    """A command reads the prompt, finds the model and temperature in its environment, and prints the answer."""
    path = Command(("sh", "-c", 'echo "$ONRECORD_MODEL $ONRECORD_TEMPERATURE"; cat'), "m")
    assert await answer(path) == f"m 0.5\n{TEXT}"


@pytest.mark.parametrize(
    ("argv", "cause"), [(("sh", "-c", "echo no idea; exit 3"), "exit code 3"), (("./no-such-program",), "cannot run")]
)
async def test_failed_command(argv, cause):
    """What a failed command printed is no answer."""
    with pytest.raises(AskFailed, match=cause):
        await answer(Command(argv))


async def test_hung_command_is_ended(tmp_path):
    """A command that passes its deadline is ended."""
    script = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(100)"
    async with open_client(Command((sys.executable, "-S", "-c", script))) as client:
        asking = asyncio.create_task(client.ask(ASK))
        while not (tmp_path / "pid").exists() or not (tmp_path / "pid").read_text():
            await asyncio.sleep(0.01)
        asking.cancel()
        await asyncio.wait([asking])
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    with pytest.raises(AskFailed, match="no reply within"):
        await answer(Command(("sleep", "100")), patience=Patience(timeout=0.02, retries=0))


async def test_kannaka(nats_url):
    """The ask follows Kannaka's protocol: throttling is waited out, an error is retried, and a notice is cut off."""
    replies = iter(
        [
            *[{"error": "rate limited: 60 asks an hour"}] * 4,
            {"error": f"provider failed on {TEXT}"},
            {"from": "prime", "text": "4\n\nNote 77: recall is off.", "notice": "Note 77: recall is off."},
        ]
    )
    heard = []

    async def respond(message):
        heard.append((json.loads(message.data), message.reply.startswith("_INBOX.")))
        await message.respond(json.dumps(next(replies)).encode())

    async with await nats.connect(nats_url) as responder:
        await responder.subscribe("KANNAKA.ask.prime", cb=respond)
        await responder.flush()
        assert await answer(Kannaka("prime")) == "4"
        with pytest.raises(PathDown, match=r"nothing answers on KANNAKA\.ask\.nobody"):
            await answer(Kannaka("nobody"))
    assert heard == [({"text": TEXT, "from": "probe-onrecord", "mode": "no_recall"}, True)] * 6


async def test_kannaka_server_gone(local_server):
    """A NATS server that has stopped is named as the cause, at once."""
    local_server.kill()
    with pytest.raises(PathDown, match="Kannaka's NATS server"):
        await answer(Kannaka("prime"))
