"""How files were understood, for a person to check."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, SupportsInt

from livefactors.errors import printable

SHOWN_BAD_ROWS = 10


class Question(NamedTuple):
    doubt: str
    flags: str
    """How to settle it on the command line."""
    guess: bool = False
    """The reading is the usual one. Only a step that cannot be undone need wait for an answer."""


class BadRow(NamedTuple):
    place: str
    reason: str


@dataclass
class Reading:
    layouts: dict[str, list[str]] = field(default_factory=dict)
    """Each form and choice of columns that was found, with the files that have it."""
    notes: Counter[str] = field(default_factory=Counter)
    """What was not taken at face value, and in how many rows."""
    questions: dict[str, Question] = field(default_factory=dict)
    bad_rows: list[BadRow] = field(default_factory=list)
    """The first few."""
    bad_count: int = 0

    def add_layout(self, file: str, layout: str) -> None:
        self.layouts.setdefault(layout, []).append(file)

    def note(self, what: str, rows: SupportsInt) -> None:
        if rows:
            self.notes[what] += int(rows)

    def ask(self, question: Question) -> None:
        """Part files raise the same question, which is asked once."""
        self.questions.setdefault(question.flags, question)


def quoted(text: str) -> str:
    return f"'{printable(text, 60)}'"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
