"""What a worker does once, before it is ready."""

from contextlib import suppress

from livefactors.events.batch import Batch
from livefactors.events.decoder import Decoder
from livefactors.events.mapping import mappings
from livefactors.events.records import Records
from livefactors.events.settings import RecordSettings
from livefactors.kafka.unpack import compile_unpacking
from livefactors.model.learner import Learner
from livefactors.model.settings import ModelSettings
from livefactors.store.commit import Commit
from livefactors.store.durability import ask_for_snapshot
from livefactors.store.meta import Meta
from livefactors.store.packing import compile_packing
from livefactors.store.progress import Progress
from livefactors.store.server import check_memory
from livefactors.store.store import ConflictError, ModelHeader, Store
from livefactors_worker.config import WorkerConfig
from livefactors_worker.resume import history_end


def open_model(store: Store, config: WorkerConfig) -> ModelHeader:
    """The model, made now if there is none, and checked against the worker's settings."""
    check_memory(store.primary)
    if store.find() is None:
        store.refuse_alias()
        settings, commit = ModelSettings.read(config.model), Commit(store)
        commit.put_rows(Learner(settings).take_changes(), stored_items=0)
        commit.put_meta(Meta.new(settings))
        commit.put_progress(Progress().encode())
        with suppress(ConflictError):  # another worker was quicker
            commit.apply(None)
            ask_for_snapshot(store)
    head = store.head()
    head.meta.settings_with(config.model)
    new_topics = config.topics.keys() - head.progress.topics.keys()
    if not all(config.topics[name].holds_items for name in new_topics):
        history_end(head.meta.history, config.start_time)
    return head


def warm_up(settings: ModelSettings) -> None:
    """Compile or load all machine code, so that a standby can take over at once."""
    compile_unpacking()
    empty = Records.of([b""])
    Decoder(mappings(RecordSettings(), ["any"])["any"]).decode(empty)
    learner = Learner(settings)
    learner.learn(Batch.of(["user"], ["item"], 1.0))
    learner.take_changes()
    compile_packing()
