"""`onrecord grade`: grade files with no bus and no state."""

import sys
from typing import BinaryIO

import click
import msgspec

from ..rules import grade as grade_one


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.File("rb"))
@click.option("--jsonl", is_flag=True, help="Print one grade a line.")
def grade(files: tuple[BinaryIO, ...], jsonl: bool) -> None:
    """Grade the answers in files, with no bus and no state."""
    for file in files:
        for row in map(msgspec.json.decode, filter(bytes.strip, file)):
            found = grade_one(
                question=row.get("question", ""),
                context=row["context"],
                answer=row["answer"],
                answerable=row.get("answerable"),
            )
            sys.stdout.buffer.write(msgspec.json.encode({"id": row.get("id"), **msgspec.to_builtins(found)}) + b"\n")
