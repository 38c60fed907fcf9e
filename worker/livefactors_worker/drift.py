"""Where a worker's topic settings differ from those that the model was last learned with."""

from collections.abc import Iterator

import msgspec

from livefactors.events.mapping import TopicMapping
from livefactors.events.meanings import Kind, Meanings
from livefactors.store.progress import Progress
from livefactors_worker.config import WorkerConfig


def mappings_for(config: WorkerConfig, progress: Progress) -> dict[str, TopicMapping]:
    """The worker's mappings, with the model's entries for any type that it would now reject."""
    found = dict(config.topics)
    for name in found.keys() & progress.topics.keys():
        own, stored = found[name], progress.topics[name].types
        meanings = Meanings(own.types)
        kept = {
            type_: to for type_, to in stored.items() if meanings.of(type_).kind is Kind.UNKNOWN
        }
        found[name] = msgspec.structs.replace(own, types=kept | own.types)
    return found


def lacking_topics(config: WorkerConfig, progress: Progress) -> list[str]:
    left = {*config.topics, *config.settings.stop_reading}
    return [name for name in progress.reading + progress.unread if name not in left]


def differences(config: WorkerConfig, progress: Progress) -> Iterator[str]:
    """A sentence for each."""
    for name in lacking_topics(config, progress):
        yield (
            f"The model learns from topic {name!r}, which this worker lacks in --topic. While it "
            f"leads, that topic's records wait. Add it, or give --stop-reading {name}."
        )
    for name, mapping in mappings_for(config, progress).items():
        if (topic := progress.topics.get(name)) is None:
            continue
        given = config.topics[name].types
        for type_, to in topic.types.items():
            if type_ not in given:
                fate = "keeps that meaning" if type_ in mapping.types else "reads it by its own"
                yield (
                    f"The model reads topic {name!r} with --types {type_}={to}, which this worker "
                    f"lacks. It {fate}. To change it, name the type in --types."
                )
        if mapping.fingerprint() != topic.mapping:
            yield (
                f"This worker reads topic {name!r} with other settings (--fields, --types, "
                "--click-topic, --unrated, --schema-registry) than the model's last learner. "
                "Its own apply while it leads."
            )
