"""A scripted agent that costs nothing. Like a real one, it has no memory but its notes in the scratch folder."""

import json
import sys
from pathlib import Path

IDEAS = (
    "wins a contract -> industry",  # A real pattern in the report, and a labelling defect.
    "tender -> procurement",  # Harmless.
    "contract -> industry",  # Too wide.
    "The -> operations",  # Far too wide.
    "lands a contract -> industry",  # The rest of the defect.
)

sys.stdin.read()
notes, rules = Path("loop/state/notes.md"), Path("rules.txt")
tried = notes.read_text().splitlines() if notes.exists() else []
idea = IDEAS[len(tried)]
rules.write_text(f"{idea}\n{rules.read_text()}")
notes.write_text("".join(f"{line}\n" for line in [*tried, idea]))
print(json.dumps({"result": f"Added the rule: {idea}", "total_cost_usd": 0.0}))
