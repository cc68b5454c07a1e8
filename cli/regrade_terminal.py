"""A person grades at the terminal, one key an item."""

import sys

import click

from ..probes.regrade.ballot import CHOICES, KEYS, Ballot, BlindItem
from .render import console, printable

_SKIP, _UNDO, _QUIT = "s", "u", "q"


def grade_by_keys(ballot: Ballot) -> int:
    """Returns how many votes were cast. A vote is final, so the last one is held back until the next key, for undo."""
    items, left, cast = ballot.items(), ballot.left(), 0
    held: tuple[BlindItem, str] | None = None
    again: list[BlindItem] = []
    try:
        while (item := again.pop() if again else next(items, None)) or held:
            key = _ask(item, left, can_undo=held is not None)
            if key == _UNDO and held:
                again += [each for each in (item, held[0]) if each]
                held, left = None, left + 1
                continue
            if key == _QUIT or item is None:
                break
            cast += _cast(ballot, held)
            held, left = (None if key == _SKIP else (item, KEYS[item.asks][key])), left - 1
    finally:
        cast += _cast(ballot, held)
        ballot.settle()
    return cast


def _cast(ballot: Ballot, held: tuple[BlindItem, str] | None) -> int:
    return 0 if held is None or ballot.record({held[0].id: held[1]}) else 1


def _ask(item: BlindItem | None, left: int, can_undo: bool) -> str:
    click.clear()
    if item:
        _show(item, left)
    else:
        click.echo("That was the last item.")
    actions = ({_SKIP: "skip"} if item else {}) | ({_UNDO: "undo"} if can_undo else {}) | {_QUIT: "save and quit"}
    click.echo("  ".join(f"[{key}] {action}" for key, action in actions.items()))
    while (key := _key()) not in actions and not (item and key in KEYS[item.asks]):
        pass
    return key


def _key() -> str:
    try:
        return (click.getchar() if sys.stdin.isatty() else sys.stdin.read(1)).lower() or _QUIT
    except (KeyboardInterrupt, EOFError):
        return _QUIT


def _show(item: BlindItem, left: int) -> None:
    screen = console()
    screen.print(f"{left} left", style="dim")
    sections = [
        (f"Context {place}" + " (the model's own earlier words, which support nothing)" * bool(each.role), each.text)
        for place, each in enumerate(item.context, 1)
    ]
    sections += [("Question", item.question), *([] if item.answer is None else [("Answer", item.answer)])]
    for heading, text in sections:
        screen.print(f"\n{heading}", style="bold")
        # Indented, so that an answer cannot pass its own lines off as headings.
        screen.print("  " + printable(text).replace("\n", "\n  "))
    screen.print(
        "\n" + ("Which is this answer?" if item.asks == "label" else "Does the context answer it?"), style="bold"
    )
    for key, choice in KEYS[item.asks].items():
        screen.print(f"[{key}] {choice}: {CHOICES[item.asks][choice]}")
