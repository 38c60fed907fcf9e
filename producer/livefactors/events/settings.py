from typing import Annotated

from livefactors.settings import Settings, about


class TypeSettings(Settings, frozen=True):
    types: Annotated[
        dict[str, str],
        about("What event types mean: TYPE=click, rating, ignore, or a click's weight."),
    ] = {}


class RecordSettings(TypeSettings, frozen=True):
    fields: Annotated[
        dict[str, str],
        about("Where a record keeps user, item, rating, type and timestamp: user=actor.id."),
    ] = {}
    click_topic: Annotated[
        tuple[str, ...], about("Topics in which a record with no type and no rating is a click.")
    ] = ()
