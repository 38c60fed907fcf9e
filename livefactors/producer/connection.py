"""Connects to the topic that records are sent to."""

from livefactors.kafka.send import Sender
from livefactors.kafka.settings import KafkaSettings
from livefactors.kafka.topics import Topics
from livefactors.producer.settings import SendSettings


def open_sender(kafka: KafkaSettings, topic: str, settings: SendSettings) -> tuple[Sender, bool]:
    """A sender, and whether its topic had to be created."""
    with Topics(kafka) as topics:
        created = not topics.describe([topic]) and topics.create(topic, settings.partitions)
    sender = Sender(
        kafka, topic, settings.delivery_timeout, settings.compression, settings.max_request_bytes
    )
    return sender, created
