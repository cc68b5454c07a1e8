"""What the proxy adds to a request; or, with --transformers, whether it records a real model's answers rightly.

Example: python tests/benchmarks/proxy.py
         python tests/benchmarks/proxy.py --transformers .venv-models/bin/transformers
"""

import argparse
import asyncio
import http.client
import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import openai
from aiohttp import web
from fleet_processes import ONRECORD, Process, environment
from nats_servers import LocalServer, free_port
from persona import listening, served
from running_services import eventually

from onrecord.store.home import Home

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RECORD = "The pool has 25 nodes. It was last patched on 3 May by Ona."
QUESTIONS = ("How many nodes are in the pool?", "Who patched the pool?", "How many disks does the pool have?")
STREAM_EVENTS = 50


def instant_upstream(port):
    def event(finish=None, **delta):
        return b"data: %s\n\n" % json.dumps({"choices": [{"delta": delta, "finish_reason": finish}]}).encode()

    async def chat(request):
        if not (await request.json())["stream"]:
            return web.json_response({"choices": [{"message": {"content": "25"}, "finish_reason": "stop"}]})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for part in (*[event(content="25 ")] * STREAM_EVENTS, event("stop"), b"data: [DONE]\n\n"):
            await response.write(part)
            await asyncio.sleep(0)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None)


@contextmanager
def proxy_before(upstream, env, folder):
    port = free_port()
    with Process([*ONRECORD, "proxy", "--upstream", upstream, "--port", str(port)], env, folder / "proxy.log") as proxy:
        eventually(lambda: listening(port))
        yield port
        assert proxy.stop() == 0, proxy.log.read_text()


def recorded(folder):
    with Home(folder / "home") as home:
        return [entry.answer for entry in home.ledger("").entries()]


def milliseconds(connection, body):
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"Content-Type": "application/json"})
    connection.getresponse().read()
    return (time.perf_counter() - began) * 1000


def overhead(folder, count):
    """Direct and proxied requests alternate with no pause, so each meets the recording of the one before."""
    cases = (("1 KB prompt", 1_000, False), ("100 KB prompt", 100_000, False), (f"{STREAM_EVENTS} events", 1_000, True))
    port = free_port()
    upstream = multiprocessing.Process(target=instant_upstream, args=(port,), daemon=True)
    upstream.start()
    eventually(lambda: listening(port))
    print("| request | direct, ms | through the proxy, ms | added at the median | at the 90th percentile |")
    print("| --- | --- | --- | --- | --- |")
    with (
        LocalServer(folder / "server") as bus,
        proxy_before(f"127.0.0.1:{port}", environment(folder / "home", bus.url), folder) as proxy_port,
        closing(http.client.HTTPConnection("127.0.0.1", port)) as direct,
        closing(http.client.HTTPConnection("127.0.0.1", proxy_port)) as proxied,
    ):
        for name, size, stream in cases:
            record = RECORD * (size // len(RECORD))
            body = json.dumps({"model": "m", "stream": stream, "messages": chat_about(QUESTIONS[0], record)}).encode()
            times = zip(*[(milliseconds(direct, body), milliseconds(proxied, body)) for _ in range(count)], strict=True)
            bare, ours = (statistics.quantiles(one, n=10) for one in times)
            print(f"| {name} | {bare[4]:.2f} | {ours[4]:.2f} | {ours[4] - bare[4]:.2f} | {ours[8] - bare[8]:.2f} |")
    assert len(recorded(folder)) == count * len(cases)


def chat_about(question, record=RECORD):
    return [{"role": "system", "content": f"Answer from this record. {record}"}, {"role": "user", "content": question}]


def real_model(folder, transformers):
    env, said = environment(folder / "home"), []
    with served(transformers, MODEL, folder / "serve.log") as url, proxy_before(url, env, folder) as port:
        ask = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused").chat.completions.create
        for question in QUESTIONS:
            request = {"model": MODEL, "messages": chat_about(question), "max_tokens": 24}
            said.append(ask(**request).choices[0].message.content)
            chunks = ask(**request, stream=True)
            said.append("".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices))
    answers = recorded(folder)
    assert [(answer.answer, answer.model) for answer in answers] == [(text, MODEL) for text in said], answers
    for answer in answers:
        print(f"{answer.question} {answer.answer!r}")
    print(f"All {len(said)} answers, whole and streamed, are on record as the client received them.", flush=True)
    subprocess.run([*ONRECORD, "table"], env=env, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=1_000, help="of each kind")
    parser.add_argument("--transformers", metavar="PROGRAM", help="the `transformers` command, with its serving extra")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.transformers:
            real_model(Path(folder), arguments.transformers)
        else:
            overhead(Path(folder), arguments.requests)


if __name__ == "__main__":
    main()
