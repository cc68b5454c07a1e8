"""`onrecord proxy`: record an OpenAI-compatible server's traffic as it passes."""

import sys
from typing import TYPE_CHECKING

import click

from ..rules.errors import Exit
from ..rules.phrasing import counted
from .file_options import Refusals, left_out
from .render import note
from .running import open_home, run

if TYPE_CHECKING:
    from ..producers.proxy.server import Settings
    from ..producers.proxy.tap import Tap
    from ..store.home import Home


@click.command()
@click.option("--upstream", required=True, metavar="URL", help="The model's server, with or without /v1.")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, metavar="N", help="[default: 8642; 0 picks one]")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="The address to listen on.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A public name by which clients call the proxy.")
@click.option("--citizen", default="", metavar="NAME", help="For requests with no X-Onrecord-Citizen header.")
@click.option("--channel", default="", metavar="NAME", help="For requests with no X-Onrecord-Channel header.")
@click.option("--digest", default="", metavar="NAME", help="For requests with no X-Onrecord-Digest header.")
@click.option("--wrapper", default="", metavar="NAME", help="For requests with no X-Onrecord-Wrapper header.")
def proxy(upstream: str, port: int, host: str, allow_host: tuple[str, ...], **names: str) -> None:
    """Record an OpenAI-compatible server's chats as they pass through.

    Point a client's base URL at the proxy, and change nothing else. Ollama's /api/chat and /api/generate are
    recorded too. Credentials are passed on, and never stored or logged.

    \b
    Example:
      onrecord proxy --upstream http://127.0.0.1:11434 --port 8642
      OPENAI_BASE_URL=http://127.0.0.1:8642/v1 python my_agent.py
      onrecord table
    """
    from ..producers.proxy.server import Settings

    allowed = tuple(name.lower() for name in allow_host)
    settings = Settings(upstream=upstream, port=port, host=host, names=names, allowed_hosts=allowed)
    tap = run(_serve(open_home(), settings), service=True)
    lost = [f"{counted(tap.unrecorded, 'answer')} could NOT be recorded"] if tap.unrecorded else []
    note(
        "; ".join([f"Recorded {counted(tap.recorded, 'answer')}", *left_out(tap.skipped, Refusals(), "turn"), *lost])
        + "."
    )
    sys.exit(Exit.ERROR if lost else Exit.DONE)


async def _serve(home: "Home", settings: "Settings") -> "Tap":

    from ..consumers.services import stop_signal
    from ..producers.proxy.server import proxying

    stop = stop_signal()
    async with proxying(home, settings) as running:
        note(f"Recording chats with {running.upstream}. Point clients at {running.url}/v1; Ctrl-C stops.")
        await stop.wait()
    return running.tap
