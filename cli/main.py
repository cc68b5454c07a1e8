"""The entry point. A command's module is imported only when it is called, which keeps start-up short."""

import importlib
import io
import sys

import click

from ..rules.errors import Exit, OnrecordError

# Each name is a module of this package that holds a click command of the same name.
SECTIONS = {
    "Take answers in": ("grade", "ingest", "proxy", "shadow"),
    "Read results": ("table", "explain", "status", "page"),
    "Decide on builds": ("builds", "gate", "probe", "regrade", "colony", "policy", "rules"),
    "Improve": ("corpus", "weekly", "loop", "campaign"),
    "Run": ("demo", "up", "serve", "fleet", "join"),
    "Keep data": ("verify", "forget", "backup"),
}
COMMANDS = [name for names in SECTIONS.values() for name in names]


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f".{cmd_name}", __package__), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl([(name, command.get_short_help_str(90)) for name, command in commands.items()])


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="onrecord")
def onrecord() -> None:
    """Measure how often a model build asserts what its record does not support, and gate new builds on it.

    \b
    Example:
      onrecord ingest answers.jsonl && onrecord table
    """


def main() -> None:
    # Tables and answers hold characters that a narrower locale cannot print, and JSON is UTF-8 anyway.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        onrecord(prog_name="onrecord")
    except (OnrecordError, OSError) as error:
        click.echo(f"onrecord: {error}", err=True)
        sys.exit(error.exit_code if isinstance(error, OnrecordError) else Exit.ERROR)
