from typing import Annotated

from msgspec import Meta

from livefactors.settings import Settings, about


class TrainingSettings(Settings, frozen=True):
    epochs: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        about("Passes over the ratings: 1, or with --until-converged the most to make (200)."),
    ] = None
    until_converged: Annotated[bool, about("Stop when an epoch hardly lowers the loss.")] = False
    rate_decay: Annotated[
        float, about("What the learning rate is multiplied by after each epoch.", gt=0, le=1)
    ] = 0.96
