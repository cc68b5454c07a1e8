"""Write a pool and a gold set of news leads. The pool has a labelling defect, and the gold set does not.

By this desk's convention a contract is the buyer's story, `procurement`. The pool labels it `industry` wherever a
company is the lead's subject.
"""

import json
import sys
from pathlib import Path

BUYERS = ("The navy", "The rail agency", "The port authority", "The health ministry", "The air force")
COMPANIES = ("Norvane", "Kestrel Works", "Altamar", "Brightline Systems", "Oru Dynamics")
GOODS = ("radios", "cranes", "engines", "sensors", "trucks", "pumps")
# A lead, its label, and its number of rows in the pool and in the gold set.
LEADS = (
    ("{buyer} awards a contract for {count} {goods}.", "procurement", 70, 30),
    ("{company} reports a profit after selling {count} {goods}.", "industry", 70, 30),
    ("{buyer} tests a prototype in {count} trials of {goods}.", "technology", 60, 25),
    ("Parliament debates a bill to inspect {count} {goods}.", "policy", 40, 15),
    ("{buyer} moves {count} {goods} north.", "operations", 18, 7),
)
MISLABELLED = (
    ("{company} wins a contract for {count} {goods}.", "industry", 24, 0),
    ("{company} lands a contract for {count} {goods}.", "industry", 18, 0),
)


def rows(name: str, first: int) -> str:
    lines = []
    for lead, label, in_pool, in_gold in LEADS + MISLABELLED:
        for count in range(first, first + (in_pool if name == "pool" else in_gold)):
            text = lead.format(
                buyer=BUYERS[count % 5], company=COMPANIES[count % 5], goods=GOODS[count % 6], count=count
            )
            lines.append(json.dumps({"id": f"{name}-{len(lines)}", "text": text, "expected": label}) + "\n")
    return "".join(lines)


folder = Path(sys.argv[1])
folder.mkdir(parents=True)
(folder / "pool.jsonl").write_text(rows("pool", 10))
(folder / "gold.jsonl").write_text(rows("gold", 500))
