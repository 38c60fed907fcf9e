"""Which column of events is which: from a setting, from usual names, or from what it holds."""

import math
import re
import statistics
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from livefactors.errors import LivefactorsError
from livefactors.events.meanings import Kind, Meanings
from livefactors.events.times import epoch_seconds, read_date
from livefactors.files.cells import NO_VALUE, as_number, is_number
from livefactors.files.finder import ColumnFinder, Columns
from livefactors.files.names import EVENT_NAMES, SESSION_NAMES, key, tier
from livefactors.files.reading import Question, Reading, quoted
from livefactors.files.sql import is_one_of
from livefactors.files.tables import Table
from livefactors.files.times import RECENT

_DAY_AND_MONTH = re.compile(r"\d\d?([-/.])\d\d?\1(\d\d|\d{4})($|[ ,T])")
_OPINION = re.compile(r"(?i)true|false|yes|no|up|down|[★☆*]+|[\d.,]+ ?(/ ?\d+|stars?|%)")
_UNDONE = re.compile(r"(?i)cancel(l?ed)?|refund(ed)?|return(ed)?|void(ed)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_BRACKETED = re.compile(r"\[.*\]|\{.*,.*\}", re.DOTALL)
_RATING_NAME = re.compile(r"(?i)rating|score|stars?\b|grade|vote")
_ID_NAME = re.compile(r"(^|[^a-zA-Z])(?i:id|index)$|[a-z]I[dD]$|^$|^Unnamed: 0$")
_MONEY_NAME = re.compile(r"(?i)price|cost|discount|shipping|tax\b")
_USUAL_TYPES = Meanings({})


def check_roles(given: Mapping[str, str]) -> dict[str, str]:
    roles = {}
    for word, name in given.items():
        fitting = (role for role in EVENT_NAMES if tier(EVENT_NAMES, role, word) is not None)
        role = word if word in EVENT_NAMES else next(fitting, "")
        if not role:
            raise LivefactorsError(
                f"--columns: {quoted(word)} is none of {', '.join(EVENT_NAMES)}. "
                "Write the role first, as in user=buyer."
            )
        roles[role] = name
    return roles


class EventColumns(ColumnFinder):
    def __init__(self, table: Table, reading: Reading) -> None:
        super().__init__(table, EVENT_NAMES, "--columns")
        self._reading = reading

    def choose(self, given: Mapping[str, str]) -> Columns:
        columns = {role: self.given(role, name) for role, name in given.items() if name}
        if len(set(columns.values())) < len(columns):
            raise LivefactorsError("--columns gives one column two roles.")
        if not self.table.named and not columns:
            columns = self._guess(given)
        for role in EVENT_NAMES:
            if role not in given and role not in columns:
                columns |= (
                    self._visitor(columns) if role == "visitor" else self.by_name(role, columns)
                )
        ids = ("item",) if given.get("visitor") and "user" not in columns else ("user", "item")
        if missing := [role for role in ids if role not in columns]:
            raise self.refusal(f"has no {missing[0]} column that is known by its name", missing)
        for role in ids:
            self._check_ids(role, columns[role], role in given)
        for role in ("rating", "type", "timestamp"):
            if role not in given:
                self._ask_about_unread(role, columns)
        return {role: columns[role] for role in EVENT_NAMES if role in columns}

    def date_beside(self, columns: Columns) -> int | None:
        """The column of dates, if the chosen time is only a time of day."""
        clock = self.sample[columns["timestamp"]] if "timestamp" in columns else []
        if _mostly(clock, re.compile(r"\d\d?:\d\d").match) and not self.table.lists:
            return self.by_name("timestamp", columns).get("timestamp")
        return None

    def other_types(self, columns: Columns) -> list[int]:
        """Unread columns with a type's name, as `event` is beside a `type` that is all "track"."""
        unread = set(range(len(self.names))) - set(columns.values())
        return [at for at in sorted(unread) if self._rank("type", at, columns)]

    def _visitor(self, columns: Columns) -> Columns:
        """Sessions stand for visitors only where some rows have no user."""
        if "user" not in columns or not (found := self.by_name("visitor", columns)):
            return {}
        if key(self.names[found["visitor"]]) not in SESSION_NAMES.split():
            return found
        user = f"coalesce(trim({self.table.first(columns['user'])}), '')"
        lacking = is_one_of(user, ["", *NO_VALUE])
        query = f"SELECT 1 FROM {self.table.relation} WHERE {lacking} LIMIT 1"
        return found if self.table.database.execute(query).fetchall() else {}

    def _guess(self, given: Mapping[str, str]) -> Columns:
        """User and item, then up to two columns whose values leave little doubt."""
        filled = [at for at, name in enumerate(self.names) if name.isdecimal() and self.sample[at]]
        times = [at for at in filled if self._looks_like("timestamp", at)]
        # Long ids look like epoch times, which does not matter if a later column is the time.
        times = [at for at in times if not is_number(self.sample[at][0])] or times[-1:]
        usual = not times or times[0] > 1
        columns = {} if usual else {"timestamp": times[0]}
        rest = [at for at in filled if at not in columns.values()]
        columns = dict(zip(("user", "item"), rest, strict=False)) | columns
        rest = [at for at in rest[2:] if usual or not self._is_blank(at)]
        for at in rest[:2] if usual else []:
            free = [role for role in ("rating", "type", "timestamp") if role not in columns]
            if role := next((role for role in free if self._looks_like(role, at)), None):
                columns[role] = at
            elif at == 3 and "rating" in columns and _mostly(self.sample[at], str.isdecimal):
                columns["timestamp"] = at
        if "item" not in columns or not set(rest) <= set(columns.values()):
            raise self.refusal(
                "has no header, and its columns cannot be told apart", ["user", "item"]
            )
        columns = {role: at for role, at in columns.items() if role not in given}
        odd = "" if usual else f", and column {times[0] + 1} holds times"
        self._reading.ask(
            Question(
                f"{self.file} has no header{odd}, so the columns are a guess.",
                f"If it is right, add {self.flag(columns)}; if not, change the numbers.",
                guess=usual,
            )
        )
        return columns

    def _check_ids(self, role: str, column: int, given: bool) -> None:
        cells = self.sample[column]
        if _mostly(cells, lambda cell: ":" in cell and _is_date(cell)):
            what = f"has times in column {quoted(self.names[column])}, which cannot be the {role}"
            raise self.refusal(what, ["user", "item"])
        long = [cell for cell in cells if not re.fullmatch(r"\d{1,3}", cell)]
        if given or not long:
            return
        if all(map(_GROUPED.fullmatch, long)):
            doubt, way = "a number with a thousands separator", "Save the column as text"
        elif _mostly(cells, _BRACKETED.fullmatch) or (role == "item" and _are_joined(cells)):
            doubt, way = "several ids", "Give each a row, or save real lists as JSON or Parquet"
        else:
            return
        self._reading.ask(
            Question(
                f"{self.file}: the {role} {quoted(long[0])} looks like {doubt}, "
                "but is read as one id, just as it is written.",
                f"{way}, or add {self.flag({role: column})} to keep it so.",
            )
        )

    def _ask_about_unread(self, role: str, columns: Columns) -> None:
        """A role needs a column, or, for a time, a better one than one of small numbers."""
        chosen = columns.get(role)
        if chosen is not None and not (role == "timestamp" and self._holds_counts(chosen)):
            return
        likely = [
            at
            for at, name in enumerate(self.names)
            if at not in columns.values() and not _ID_NAME.search(name)
            if not self._is_blank(at) and self._looks_like(role, at)
        ]
        if not likely:
            return
        likely.sort(key=lambda at: not _RATING_NAME.search(self.names[at]))
        flag = self.flag({role: likely[0]}) if len(likely) == 1 else f"--columns {role}=NAME"
        if role == "rating" and len(likely) == 1 and _mostly(self.sample[likely[0]], str.isalpha):
            flag = f"{self.flag({'type': likely[0]})} and --types"  # A word is never a rating.
        other = f"--columns {role}= to go without"
        if chosen is not None:
            other = f"{self.flag({role: chosen})} to keep that one"
        self._reading.ask(
            Question(
                f"{self.file}: column {self.candidates(likely)} might be the {role}, "
                "but is not read.",
                f"Add {flag} to read it, or {other}.",
            )
        )

    def _is_blank(self, column: int) -> bool:
        """A column with no name and only zeros says nothing."""
        return not self.table.named and set(self.sample[column]) <= {"0"}

    def _holds_counts(self, column: int) -> bool:
        return _mostly(self.sample[column], lambda cell: abs(as_number(cell)) < 1e7)

    def _looks_like(self, role: str, column: int) -> bool:
        cells, name = self.sample[column], self.names[column]
        if role == "timestamp":
            return _mostly(cells, _is_date) or _mostly(cells, _is_epoch, 0.9)
        if role == "type":
            kinds = [_USUAL_TYPES.of(cell).kind for cell in cells]
            known = len(kinds) - kinds.count(Kind.UNKNOWN) + cells.count("impression")
            telling = known > len(cells) / 10 or any(map(_UNDONE.fullmatch, cells))
            return telling and len(set(cells)) <= 30
        if _RATING_NAME.search(name) or _mostly(cells, _OPINION.fullmatch):
            return True
        sizes = [abs(as_number(cell)) for cell in cells if is_number(cell)]
        small = len(sizes) > len(cells) / 2 and statistics.median(sizes) <= 100
        return small and not _MONEY_NAME.search(name)


def _are_joined(cells: Sequence[str]) -> bool:
    """Whether cells are like a|b|c. If all have as many parts, those make up one id."""
    parts = [len(re.split(r"[|,;](?! )", cell)) for cell in cells]
    return len(set(parts)) > 1 and parts.count(1) < 0.8 * len(parts)


def _is_date(cell: str) -> bool:
    return bool(_DAY_AND_MONTH.match(cell)) or math.isfinite(read_date(cell))


def _is_epoch(cell: str) -> bool:
    return bool(RECENT[0] < epoch_seconds(np.array(abs(as_number(cell)))) < RECENT[1])


def _mostly(cells: Sequence[str], test: Callable[[str], object], share: float = 0.5) -> bool:
    some = cells[:: len(cells) // 100 + 1]
    return sum(bool(test(cell)) for cell in some) > share * len(some)
