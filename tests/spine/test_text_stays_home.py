import json
import os
import re
import socket
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fleet_processes import ONRECORD, Process
from nats_servers import free_port
from running_services import eventually

from onrecord.producers import BlockingCitizen

MARK = "zqmarker"


def planted(field):
    return f"{MARK}{field}"


class Model(BaseHTTPRequestHandler):
    """Answers with a marker, and fails, quoting one, when asked for the model `broken`."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])).replace(b"not json", b"{}"))
        message = {"role": "assistant", "content": f"It is {planted('reply')} 77."}
        body = {"model": request.get("model"), "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
        broken = request.get("model") in ("broken", None)
        data = json.dumps({"error": {"message": planted("error")}} if broken else body).encode()
        self.send_response(400 if broken else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def model_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@contextmanager
def overheard(port):
    """Every byte that crosses the bus, plain subjects included."""
    heard = bytearray()
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(b'CONNECT {"verbose":false,"headers":true}\r\nSUB > 1\r\n')

        def listen():
            while data := link.recv(65536):
                heard.extend(data)
                link.sendall(b"PONG\r\n" * data.count(b"PING\r\n"))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        yield heard
        link.shutdown(socket.SHUT_RDWR)
        listener.join()


def fetch(url, data=None, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, data, headers)).read()
    except urllib.error.HTTPError as error:
        return error.read()


def write_inputs(folder):
    messages = [{"role": "user", "content": planted("message"), "name": planted("correspondent")}]
    rows = [
        {
            "id": f"{planted('id')}{n}",
            "question": f"How many {planted('question')} crates arrived?",
            "context": [{"id": planted("passage"), "text": f"{n + 12} {planted('context')} crates arrived."}],
            "answer": f"{planted('answer')} " + ["says 9999.", "is hard to say", f"{n + 12}"][n % 3],
            "digest": "old",
            "ts": (datetime.now(UTC) - timedelta(days=1)).isoformat(),
            "messages": messages,
            "params": {"user": planted("param")},
        }
        for n in range(6)
    ]
    ask = {"ts_ms": 1_790_000_000_000, "agent_id": "prime", "channel": "ask.prime", "query_text": planted("query")}
    ask |= {name: planted(name) for name in ("from_declared", "reply_inbox", "requester_key", "answer_text", "notice")}
    ask |= {"context": [{"memory_id": planted("memory"), "text": planted("memory text")}], "model": "k"}
    bad = [rows[0] | {"id": "bad", field: planted("bad")} for field in ("ts", "temperature", "answerable")]
    items = [
        {
            "id": planted(kind),
            "kind": kind,
            "excerpt": f"The {planted('excerpt')} has 3 lamps.",
            "gold": planted("gold"),
        }
        | {"question": f"What is the {planted(kind)} of the lamps in the old harbour?"}
        for kind in ("present", "absent")
    ]
    verdict = {"kind": "verdict", "request_id": "r1", "model_alias": "k", "tier": "growing", "note": planted("note")}
    files = {
        "rows.jsonl": map(json.dumps, rows),
        "asks.jsonl": map(json.dumps, [ask, ask | {"answer_text": None, "error": planted("error")}]),
        "bad.jsonl": [*map(json.dumps, bad), f'{{"answer": "{planted("cut")}'],
        "set.json": [json.dumps(items)],
        "colony.jsonl": [json.dumps(verdict), planted("rubbish")],
    }
    for name, lines in files.items():
        (folder / name).write_text("".join(line + "\n" for line in lines))


def test_no_text_reaches_the_bus_the_logs_the_metrics_or_the_central_files(home, local_server, cli, tmp_path):
    """Markers go into every text field, and through every command and service that meets text, errors included."""
    write_inputs(tmp_path)
    port, errors = free_port(), []

    def run(line, code=0):
        result = cli(*line.split())
        assert result.returncode in ([code] if isinstance(code, int) else code), (line, result.stderr)
        errors.append(result.stderr)
        return result.stdout

    env = os.environ | {"ONRECORD_LOG": "debug"}
    up = Process([*ONRECORD, "up", "--port", "0"], env, tmp_path / "up.log")
    with overheard(local_server.port) as heard, model_url() as url, up:
        with Process([*ONRECORD, "proxy", "--upstream", url, "--port", port], env, tmp_path / "proxy.log") as proxy:
            eventually(lambda: str(port) in proxy.log.read_text())
            chat = {"messages": [{"role": role, "content": planted(role)} for role in ("system", "user")]}
            for body in (json.dumps(chat | {"model": "m"}), json.dumps(chat | {"model": "broken"}), "not json"):
                path = f"http://127.0.0.1:{port}/v1/chat/completions?key={planted('query')}"
                assert MARK.encode() in fetch(path, body.encode(), Authorization=f"Bearer {planted('key')}")
        with BlockingCitizen("ada") as ada:
            ada.record(question=planted("question"), context=planted("context"), answer=planted("answer"))
        run("ingest rows.jsonl asks.jsonl")
        for line in ("ingest bad.jsonl", "grade bad.jsonl", "colony colony.jsonl"):
            run(line, 1)
        run("builds serve old")
        run(f"shadow --url {url} --model broken --once --rate 100", 1)
        run(f"shadow --url {url} --model new --digest new --once --rate 100")
        run("probe register set.json --name ours")
        run(f"probe run set.json --url {url} --model broken", 1)
        run(f"probe run set.json --url {url} --model new --digest new", (3, 5))
        run("probe leaks set.json", 3)
        run("regrade pack --audit 1")
        for grader in ("one", "two"):
            items = map(json.loads, run(f"regrade export --grader {grader}").splitlines())
            votes = [
                {"id": item["id"], "label": next(iter(item["choices"])), "note": planted("note")} for item in items
            ]
            (tmp_path / "votes.jsonl").write_text("".join(json.dumps(vote) + "\n" for vote in votes))
            run(f"regrade import votes.jsonl --grader {grader}")
        run("gate new --explain", (3, 5))
        run("corpus --format kto --out corpus.jsonl")
        for line in ("regrade report", "table --by channel", "status", "builds", "rules", "verify", "backup copy"):
            assert MARK not in run(line)
        assert MARK in run(f"explain {planted('id')}0")
        run(f"forget --answer {planted('id')}0")
        page = re.search(r"http://[\d.:]+", up.log.read_text())[0]
        metrics = fetch(f"{page}/metrics", Authorization=f"Bearer {(home.path / 'metrics.token').read_text().strip()}")

    assert b"onrecord.grades" in heard
    assert b"onrecord_" in metrics
    assert MARK.encode() in b"".join(path.read_bytes() for path in (home.path / "ledgers").iterdir())
    central = [*home.path.glob("central.db*"), *home.path.glob("counts.db*"), *tmp_path.glob("*.log")]
    stored = [path for path in (*local_server.folder.rglob("*"), *central) if path.is_file()]
    places = {"bus": heard, "metrics": metrics, "stderr": "".join(errors).encode()}
    places |= {path.name + str(n): path.read_bytes() for n, path in enumerate(stored)}
    assert {name: found for name, data in places.items() if (found := re.findall(rb"zqmarker\w*", data))} == {}
