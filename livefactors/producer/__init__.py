"""Sending events to Kafka."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from livefactors.producer.buffer import DeliveryError
    from livefactors.producer.events import EventProducer

__all__ = ["DeliveryError", "EventProducer"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that reading the settings does not load the Kafka client.
    if name not in __all__:
        raise AttributeError(name)
    from livefactors.producer import events

    return getattr(events, name)
