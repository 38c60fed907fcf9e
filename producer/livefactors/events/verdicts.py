"""What becomes of a record."""

from enum import IntEnum


class Verdict(IntEnum):
    EVENT = 0

    # Passed over, because a setting or a command said so.
    IGNORED = 1
    IN_HISTORY = 2
    FORGOTTEN = 3

    # Rejected.
    EMPTY = 4
    TOO_LARGE = 5
    TOO_DEEP = 6
    INVALID_JSON = 7
    WRONG_TYPE = 8
    BAD_USER = 9
    BAD_ITEM = 10
    UNKNOWN_TYPE = 11
    NO_RATING = 12
    BAD_RATING = 13
    BAD_TIMESTAMP = 14

    @property
    def label(self) -> str:
        return self.name.lower()


FIRST_REJECTION = Verdict.EMPTY
PASSED_OVER = [verdict for verdict in Verdict if Verdict.EVENT < verdict < FIRST_REJECTION]
REJECTED = [verdict for verdict in Verdict if verdict >= FIRST_REJECTION]
