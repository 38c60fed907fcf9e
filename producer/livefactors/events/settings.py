from typing import Annotated

from livefactors.settings import Settings, about


class TypeSettings(Settings, frozen=True):
    types: Annotated[
        dict[str, str],
        about("What event types mean: TYPE=click, rating, ignore, or a click's weight."),
    ] = {}
