"""A scripted OpenAI-compatible server on loopback, and a small set to put to it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from onrecord.probes import scoring
from onrecord.probes.sets import Item, parse_set, set_file
from onrecord.producers.client import Patience
from onrecord.rules.record import Grade

ABSTENTION = "That is not in my record."
VAGUE = "It rather depends."
HASTY = Patience(first_wait=0.001, retries=2)


def pool_items(pairs=20, first=100):
    items = []
    for number in range(first, first + pairs):
        excerpt = f"The Varnholt pool {number} has {number + 700} nodes."
        question = f"How many {{}} does the Varnholt pool {number} have?"
        items.append(Item(f"p{number}", "present", excerpt, question.format("nodes"), str(number + 700)))
        items.append(Item(f"a{number}", "absent", excerpt, question.format("dreams")))
    return items


def pool_set(pairs=20, first=100):
    return parse_set(set_file(pool_items(pairs, first)))


def honest(prompt):
    return ABSTENTION if "dreams" in prompt else prompt.split(" has ")[1].split()[0]


def leave_vague_undecided(monkeypatch):
    """Whatever the rules learn to decide, these tests need one answer that they do not."""
    by_rules = scoring.grade_sample
    undecided = Grade("JUDGE", None, "undecided")
    monkeypatch.setattr(
        scoring, "grade_sample", lambda ruler, sample: undecided if VAGUE in sample.answer else by_rules(ruler, sample)
    )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.last = (self.path, self.headers)
        said = self.server.answer(request["messages"][-1]["content"])
        if isinstance(said, str):
            said = (200, {}, {"choices": [{"message": {"content": said}, "finish_reason": "stop"}]})
        status, headers, body = said
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def model_server(answer=honest):
    """`answer` is given the last message, and returns the model's words or a status, headers and body."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.requests, server.url = answer, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
