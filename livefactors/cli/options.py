"""Turns groups of settings into a command's flags, variables and TOML keys."""

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec
import msgspec.inspect as types
from click.core import ParameterSource

from livefactors.errors import LivefactorsError
from livefactors.settings import Settings, flag, variable

Command = Callable[..., None]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


class Given:
    """Asks for only the values that were given, as a dict, so that stored ones fill the rest."""

    def __init__(self, group: type[Settings]) -> None:
        self.group = group


def settings(**wanted: type[Settings] | Given) -> Callable[[Command], Command]:
    """Give a command one argument for each group. A flag beats a variable, which beats the file."""
    groups = {name: ask.group if isinstance(ask, Given) else ask for name, ask in wanted.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            in_file = _read_file(config) if config else {}
            given = {name: _take(group, arguments, in_file) for name, group in groups.items()}
            for name, group in groups.items():
                checked = group.read(given[name])
                values = {key: getattr(checked, key) for key in given[name]}
                arguments[name] = values if isinstance(wanted[name], Given) else checked
            command(**arguments)

        options = [_option(field) for group in groups.values() for field in fields(group)]
        options.append(
            click.option(
                "--config",
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                envvar=variable("config"),
                help="A TOML file of settings.",
            )
        )
        decorated: Command = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def fields(group: type[Settings]) -> tuple[types.Field, ...]:
    struct = types.type_info(group)
    assert isinstance(struct, types.StructType)
    return struct.fields


def describe(field: types.Field) -> tuple[types.Type, str]:
    """A setting's type, less any `| None`, and its line of help."""
    assert isinstance(field.type, types.Metadata) and field.type.extra_json_schema
    kind = field.type.type
    kind = kind.types[0] if isinstance(kind, types.UnionType) else kind
    kind = kind.type if isinstance(kind, types.Metadata) else kind
    return kind, field.type.extra_json_schema["description"]


def default_text(field: types.Field) -> str:
    if isinstance(field.default, bool):
        return "on" if field.default else "off"
    if isinstance(field.default, tuple):
        return ",".join(field.default)
    return "" if field.default in (None, msgspec.NODEFAULT) else str(field.default)


class _Commas(click.ParamType[str]):
    name = "a,b"
    envvar_list_splitter = ","


def _option(field: types.Field) -> Callable[[Command], Command]:
    kind, line = describe(field)
    name = flag(field.name)
    details: dict[str, Any] = {}
    match kind:
        case types.BoolType():
            name = f"{name}/{flag('no_' + field.name)}"
        case types.LiteralType():
            details = {"type": click.Choice(kind.values, case_sensitive=False)}
        case types.DictType():
            details = {"type": _Commas(), "multiple": True, "metavar": "KEY=VALUE,…"}
        case types.VarTupleType():
            details = {"type": _Commas(), "multiple": True, "metavar": "NAME,…"}
        case types.IntType() | types.FloatType():
            details = {"type": int if isinstance(kind, types.IntType) else float, "metavar": "N"}
    if default := default_text(field):
        line = f"{line}  [default: {default}]"
    return click.option(name, field.name, envvar=variable(field.name), help=line, **details)


def _take(
    group: type[Settings], arguments: dict[str, Any], in_file: dict[str, Any]
) -> dict[str, Any]:
    """Remove a group's options from `arguments`, and return the values that someone gave."""
    source = click.get_current_context().get_parameter_source
    given = {}
    for field in fields(group):
        value = arguments.pop(field.name)
        if source(field.name) is not ParameterSource.DEFAULT:
            given[field.name] = _coerce(field, value)
        elif field.name in in_file:
            given[field.name] = _coerce(field, in_file[field.name])
    return given


def _coerce(field: types.Field, value: Any) -> Any:
    """Lists and tables may be written as text with commas, and text as a number."""
    kind, _ = describe(field)
    if isinstance(kind, types.StrType) and type(value) in (int, float):  # as in `unrated = 0`
        return str(value)
    if not isinstance(kind, types.DictType | types.VarTupleType):
        return value
    if isinstance(value, dict):
        return {key: str(entry) for key, entry in value.items()}
    texts = value if isinstance(value, list | tuple) else [value]
    entries = [entry.strip() for text in texts for entry in str(text).split(",")]
    if isinstance(kind, types.VarTupleType):
        return entries
    table: dict[str, str] = {}
    by_folded_key: dict[str, str] = {}
    for entry in filter(None, entries):
        key, _, text = map(str.strip, entry.rpartition("="))
        if not key:
            raise LivefactorsError(f"{flag(field.name)}: write each entry as KEY=VALUE.")
        if by_folded_key.setdefault(key.casefold(), text) != text:
            raise LivefactorsError(f"{flag(field.name)}: {key!r} is given twice. Keep one.")
        table[key] = text
    return table


def _read_file(path: Path) -> dict[str, Any]:
    from livefactors.cli.groups import NAMES  # every command's, so slow to import

    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise LivefactorsError(f"{path} is not valid TOML: {error}.") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if unknown := sorted(values.keys() - NAMES):
        raise LivefactorsError(f"{path}: {unknown[0]!r} is not a setting. See docs/settings.md.")
    return values
