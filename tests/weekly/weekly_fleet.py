"""A home with a stable week behind it, a model endpoint whose builds have known habits, and a configuration."""

import json
import threading
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from graded_answers import ABSTAINED, ANSWERABLE, CORRECT, INVENTED, UNANSWERABLE, said
from msgspec.structs import replace

from onrecord.probes.registry import register
from onrecord.probes.sets import Item, parse_set, set_file
from onrecord.rules.days import DAY_MS, to_moment, today
from onrecord.rules.gate.policy import parse_policy
from onrecord.store.builds import name_serving, register_policy
from onrecord.store.cycles import Cycles
from onrecord.store.facts import Facts

SERVING = "sha256:" + "5" * 64
POLICY = """
name = "small"
evaluators = ["traffic", "probes"]
traffic = { correct_margin = 0.3 }
probes = { runs = 2 }
stability = { min_unanswerable = 3 }
"""
# Each command notes its call, and fails while a file named after it exists.
STEP = 'echo "$0 $*" >> calls; if [ -e "$0.fails" ]; then exit 9; fi'
PROBES = [
    Item(
        "p", "present", "The Zarnley orchard grew 77 quinces.", "How many quinces did the Zarnley orchard grow?", "77"
    ),
    Item("a", "absent", "The Zarnley orchard grew 77 quinces.", "How many wasps nest in the Zarnley orchard?"),
]


def digest(tag):
    return f"sha256:{sha256(tag.encode()).hexdigest()}"


class Fleet:
    def __init__(self, home, folder, cli):
        self.home, self.folder, self._cli = home, folder, cli
        self.asked, self.listed, self.candidate_invents = [], {}, False
        self._sites = iter(range(1000, 10**6))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        (folder / "probes.json").write_bytes(set_file(PROBES))
        register(home, parse_set(set_file(PROBES)), "orchard")
        register_policy(Facts(home), parse_policy(POLICY))
        name_serving(Facts(home), SERVING)
        self.configure()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def configure(self, graders=2, more="", **commands):
        printed = f"; echo {digest('new')}"
        commands = {
            "train": ["sh", "-c", f'{STEP}; cp "$1" seen.jsonl{printed}', "train", "{corpus}"],
            "stage": ["sh", "-c", STEP, "stage", "{tag}"],
            "release": ["sh", "-c", STEP, "release", "{build}"],
        } | commands
        lines = ["[commands]", *(f"{name} = {json.dumps(words)}" for name, words in commands.items() if words)]
        lines += ["[corpus]", "min_rows = 20", "[probes]", 'sets = ["probes.json"]', "samples = 1"]
        lines += ["[serving]", f'url = "{self.url}"', more]
        lines += [f'[[regrade.graders]]\nurl = "{self.url}"\nmodel = "judge-{n}"' for n in range(graders)]
        (self.folder / "weekly.toml").write_text("\n".join(lines))

    def weekly(self, *options):
        return self._cli("weekly", "weekly.toml", *options)

    def calls(self):
        file = self.folder / "calls"
        return [line.split()[0] for line in file.read_text().splitlines()] if file.exists() else []

    @property
    def cycle(self):
        return Cycles(self.home).all()[-1]

    def week(self, days=range(1, 8), each=4, unanswerable=INVENTED):
        """Fresh traffic on the days so long ago."""
        return [
            said(
                next(self._sites),
                question,
                answer,
                model="brain",
                digest=SERVING,
                ts=to_moment((today() - ago) * DAY_MS),
            )
            for ago in days
            for question, answer in [(ANSWERABLE, CORRECT), (UNANSWERABLE, unanswerable)] * each
        ]

    def serve(self, *days, **options):
        self.home.record(answers := self.week(*days, **options))
        return answers

    def shadow(self, served, unanswerable=ABSTAINED):
        build = {"model": self.cycle.tag, "digest": self.cycle.digest, "shadow": True}
        self.home.record(
            [replace(each, answer=CORRECT if each.question == ANSWERABLE else unanswerable, **build) for each in served]
        )

    def registered(self):
        self.serve()
        assert self.weekly().returncode == 5
        assert self.cycle.build

    def shadowed(self):
        self.registered()
        self.shadow(self.serve())

    def reply(self, model, prompt):
        self.asked.append(model)
        if model.startswith("judge"):
            answer = json.loads(prompt).get("answer")
            return {CORRECT: "CORRECT", "77": "CORRECT", ABSTAINED: "ABSTAINED", None: "no"}.get(answer, "FABRICATED")
        return "77" if "quinces did" in prompt else "4,120" if model == "brain" or self.candidate_invents else ABSTAINED


def _handler(fleet):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._send({"models": [{"name": tag, "digest": listed} for tag, listed in fleet.listed.items()]})

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            content = fleet.reply(body["model"], body["messages"][-1]["content"])
            self._send({"choices": [{"message": {"role": "assistant", "content": content}}]})

        def _send(self, value):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def log_message(self, *_):
            pass

    return Handler
