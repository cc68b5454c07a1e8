"""What the loop itself costs an iteration, with an agent and a run command that do almost nothing.

python tests/benchmarks/loop_overhead.py
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "loop"))
from loop_desk import Desk, fruit, write_rows

ITERATIONS = 3


def cpu_seconds():
    return sum(os.times()[:4])


for files, rows in ((5, 300), (5_000, 300), (5, 100_000)):
    with TemporaryDirectory() as folder:
        desk = Desk(Path(folder))
        write_rows(desk.pool, fruit("pool", rows // 4))
        desk.commit({f"src/{number % 50}/{number}.txt": f"{number:>10}" * 1_000 for number in range(files)})
        began, cpu = time.monotonic(), cpu_seconds()
        outcome = desk.run(*(f"echo '# note {number}' >> rules.txt" for number in range(ITERATIONS)))
        assert all(step.accepted for step in outcome.iterations)
        wall, cpu = time.monotonic() - began, cpu_seconds() - cpu
        print(f"{files:>6,} files {rows:>8,} rows: {wall:5.1f} s, {cpu:5.1f} CPU s, {ITERATIONS} iterations")
