"""Write docs/schemas/ from the message structs."""

from pathlib import Path

from onrecord.bus.catalogue import SHAPES, json_schema

FOLDER = Path(__file__).parents[1] / "docs" / "schemas"

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in SHAPES:
        (FOLDER / f"{name}.json").write_bytes(json_schema(name))
