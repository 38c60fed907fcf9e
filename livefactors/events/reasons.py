"""Why a record was rejected, and which setting would mend it."""

import shlex

from livefactors.errors import printable
from livefactors.events import limits
from livefactors.events.formats.reader import Parsed
from livefactors.events.ids import ID_RULE
from livefactors.events.mapping import TopicMapping
from livefactors.events.statuses import RecordStatus


def describe_payload(status: RecordStatus, detail: str | None) -> str:
    """Of a record that could not be parsed. `detail` is what the parser said."""
    match status:
        case RecordStatus.EMPTY:
            return "the record has no value"
        case RecordStatus.TOO_LARGE:
            return detail or f"larger than {limits.MAX_RECORD_BYTES:,} bytes"
        case RecordStatus.TOO_DEEP:
            return f"nested more than {limits.MAX_NESTING} deep"
        case RecordStatus.INVALID_JSON:
            return detail or "not a JSON object"
        case RecordStatus.WRONG_TYPE:
            return f"{detail}; --fields can name another field, as in user=a.id"
        case RecordStatus.NO_REGISTRY:
            return "it looks like Avro or Protobuf, which need --schema-registry URL"
        case RecordStatus.UNKNOWN_SCHEMA | RecordStatus.INVALID_PAYLOAD:
            return f"{detail}; check that --schema-registry is the one that the producer uses"
    return detail or status.label


def describe_id(role: str, field: str, value: object) -> str:
    return f"{_found(field, value)}; an id is {ID_RULE}, and --fields {role}=FIELD names it"


def types_advice(name: str) -> str:
    flag = f"--types {shlex.quote(f'{printable(name, 60)}=click')}"
    return f"add {flag}, or =purchase, =dislike, =rating or =ignore"


def describe(mapping: TopicMapping, parsed: Parsed, row: int, status: RecordStatus) -> str:
    def found(role: str) -> str:
        return _found(mapping.name(role), parsed.values[role][row])

    match status:
        case RecordStatus.BAD_USER | RecordStatus.BAD_ITEM:
            role = "user" if status is RecordStatus.BAD_USER else "item"
            return describe_id(role, mapping.name(role), parsed.values[role][row])
        case RecordStatus.UNKNOWN_TYPE:
            return f"{found('type')}; {types_advice(str(parsed.values['type'][row]))}"
        case RecordStatus.NO_RATING:
            return (
                f"{found('rating')}; name its field with --fields rating=FIELD, a type's with "
                "--fields type=FIELD, or a topic of clicks with --click-topic"
            )
        case RecordStatus.BAD_RATING:
            return f"{found('rating')}; a rating is a number within ±{limits.MAX_RATING:g}"
        case RecordStatus.BAD_TIMESTAMP:
            return (
                f"{found('timestamp')}; a time is epoch seconds or milliseconds or ISO 8601, "
                "from 1900 to 2100, and --fields timestamp= takes the record's own"
            )
    record = row if parsed.records is None else parsed.records[row]
    return describe_payload(status, parsed.errors.get(record))


def _found(field: str, value: object) -> str:
    return f"no {field!r}" if value is None else f"{field!r} is {printable(repr(value), 60)}"
