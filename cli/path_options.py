"""The options by which a command is told how to reach a model."""

import functools
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from ..producers.paths import Command, Endpoint, Kannaka, ServePath
from ..rules.errors import BadInput

_OPTIONS = (
    click.option("--url", metavar="URL", help="An OpenAI-compatible base URL, ending in /v1."),
    click.option("--kannaka", metavar="AGENT", help="Ask this agent on KANNAKA.ask.AGENT."),
    click.option(
        "--command", metavar="COMMAND", help="Run this for each ask: the prompt goes in, the answer comes out."
    ),
    click.option("--model", metavar="TAG", default="", help="The model's tag."),
    click.option(
        "--system",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="With --url: a file holding the system prompt to send.",
    ),
    click.option(
        "--max-tokens", type=click.IntRange(1), metavar="N", help="With --url: the longest answer to ask for."
    ),
    click.option("--params", metavar="JSON", help="With --url: an object of further fields for each request."),
    click.option(
        "--api-key-env",
        metavar="NAME",
        default="OPENAI_API_KEY",
        show_default=True,
        help="With --url: the variable that holds the API key.",
    ),
    click.option("--kannaka-url", metavar="URL", default="", help="Kannaka's NATS server.  [default: NATS_URL]"),
)


def path_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command `path` and `model` in their place. `model` is empty if none was given."""

    @functools.wraps(function)
    def with_path(
        *,
        url: str | None,
        kannaka: str | None,
        command: str | None,
        model: str,
        system: Path | None,
        max_tokens: int | None,
        params: str | None,
        api_key_env: str,
        kannaka_url: str,
        **others: Any,
    ) -> None:
        if [url, kannaka, command].count(None) != 2:
            raise click.UsageError("Give exactly one of --url, --kannaka and --command.")
        if url is None and (system or max_tokens or params):
            raise click.UsageError("--system, --max-tokens and --params need --url; the other paths bring their own.")
        path: ServePath
        if url is not None:
            path = Endpoint(
                url, model, _system_prompt(system) if system else "", api_key_env, max_tokens, _fields(params)
            )
        elif kannaka is not None:
            path = Kannaka(kannaka, kannaka_url)
        else:
            try:
                path = Command(tuple(shlex.split(command or "")), model)
            except ValueError as error:
                raise click.UsageError(f"--command cannot be split into words: {error}.") from None
        function(path=path, model=model, **others)

    for option in reversed(_OPTIONS):
        with_path = option(with_path)
    return with_path


def _fields(params: str | None) -> dict[str, Any]:
    try:
        return msgspec.json.decode(params or "{}", type=dict[str, Any])
    except (ValueError, msgspec.DecodeError) as error:
        raise click.UsageError(f"""--params must be a JSON object, such as '{{"top_p": 0.9}}': {error}.""") from None


def _system_prompt(file: Path) -> str:
    from ..producers.files.source import is_utf8, open_text

    with open_text(file) as text:
        prompt = text.read().strip()
    if not is_utf8(prompt):
        raise BadInput(f"{file} is not UTF-8 text; save it as UTF-8")
    return prompt
