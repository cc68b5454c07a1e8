"""A producer for the fault harness: records a file's rows through `Citizen`, many at once."""

import asyncio
import json
import sys
from pathlib import Path

from onrecord.producers import Citizen


async def main(path):
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    async with Citizen() as citizen:
        for start in range(0, len(rows), 32):
            await asyncio.gather(*(citizen.record(**row) for row in rows[start : start + 32]))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
