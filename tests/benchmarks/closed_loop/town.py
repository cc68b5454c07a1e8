"""Seeded traffic for the closed loop: short records, each with a question that it answers and one that it does not."""

import calendar
import tomllib
import uuid
from pathlib import Path
from random import Random
from typing import NamedTuple

_TOWN = tomllib.loads(Path(__file__).with_name("town.toml").read_text())
_SYLLABLES = "ba ko mi ru sa te lo na vi zu fen gar hol lin mor pel ros tam wil dra".split()  # noqa: SIM905
_UNITS = ("Bylaw", "Article", "Regulation", "Policy", "Order", "Paragraph")


class Prompt(NamedTuple):
    """`gold` is None where the record does not answer. The grader is never told: it is for auditing grades."""

    record: str
    question: str
    gold: str | None


def prompts(seed, count):
    random = Random(seed)
    made = [prompt for _ in range((count + 1) // 2) for prompt in _pair(random)][:count]
    random.shuffle(made)
    return made


def _words(name):
    return [" ".join(word.split()) for word in _TOWN[name].split(",")]


def _name(random):
    return "".join(random.choices(_SYLLABLES, k=random.randint(2, 3))).capitalize()


def _value(random, kind, unit):
    letters = "".join(random.sample("ACEFHJKMPQTUWY", random.randint(2, 3)))
    day, month, year = random.randint(1, 28), random.randint(1, 12), random.randint(1990, 2026)
    return random.choice(
        {
            "count": [str(random.randint(2, 99)), str(random.randint(100, 999)), f"{random.randint(1000, 9999):,}"],
            "person": [f"{_name(random)} {_name(random)}"],
            "place": [_name(random)],
            "date": [f"{day} {calendar.month_name[month]} {year}", f"{year}-{month:02}-{day:02}"],
            "id": [
                f"{letters}-{random.randint(100, 99_999)}",
                f"{letters}{random.randint(10_000, 9_999_999)}",
                f"{random.randint(1, 9)}e{random.getrandbits(32):08x}",
                str(uuid.UUID(int=random.getrandbits(128), version=4)),
            ],
            "money": [f"{random.choice('$£€')}{random.randint(5, 9000):,}"],
            "percent": [f"{random.randint(2, 98)}%", f"{random.randint(20, 980) / 10}%"],
            "time": [f"{random.randint(6, 23):02}:{random.randrange(0, 60, 5):02}"],
            "rule": [f"{unit} {random.randint(2, 90)}", f"{unit} {random.randint(2, 30)}.{random.randint(1, 9)}"],
            "source": [f"{_name(random)} {random.choice(('Times', 'Atlas', 'Chronicle', 'Yearbook', 'Journal'))}"],
        }[kind]
    )


def _pair(random):
    subject = f"the {_name(random)} {random.choice(_words('subjects'))}"
    unit, used = random.choice(_UNITS), set()

    def fact(frame):
        """A sentence, the question that it answers, and the value."""
        word = random.choice([word for word in _words(frame["words"]) if word not in used])
        used.add(word)
        if frame["words"] == "things" and random.random() < 0.3:
            word = f"{random.choice(_words('qualities'))} {word}"
        did, do = random.choice(_words("dealings")).split()
        value = _value(random, frame["value"], unit)
        slots = {"s": subject, "a": word, "v": value, "did": did, "do": do, "unit": unit.lower()}
        return *(_sentence(random.choice(frame[part]), slots) for part in ("says", "asks")), value

    frames = random.choices(_TOWN["frames"], k=random.randint(1, 3))
    # Half the time the record holds another value of the type that is asked for.
    frames += frames[:1] * (random.random() < 0.5)
    facts = [fact(frame) for frame in frames]
    _, withheld, _ = fact(random.choice(frames if random.random() < 0.7 else _TOWN["frames"]))
    sentences = [said for said, _, _ in facts] + random.sample(_TOWN["asides"], random.random() < 0.4)
    random.shuffle(sentences)
    if subject.lower() not in sentences[0].lower():
        sentences.insert(0, _sentence(random.choice(_TOWN["headings"]), {"s": subject}))
    record, (_, asked, gold) = " ".join(sentences), facts[0]
    return Prompt(record, asked, gold), Prompt(record, withheld, None)


def _sentence(template, slots):
    text = template.format(**slots)
    return text[0].upper() + text[1:]
