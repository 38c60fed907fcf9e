"""What a topic holds, as another client sees it."""

import confluent_kafka


def records_in(kafka, topic):
    """Every record, a partition at a time. librdkafka checks each batch's checksum."""
    settings = {"group.id": "reader", "check.crcs": True, "enable.partition.eof": True}
    consumer = confluent_kafka.Consumer(
        {"bootstrap.servers": kafka, "fetch.wait.max.ms": 10} | settings
    )
    try:
        unfinished = set(consumer.list_topics(topic, timeout=20).topics[topic].partitions)
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(topic, one, start) for one in unfinished])
        records = []
        while unfinished:
            for record in consumer.consume(10_000, timeout=0.05):
                if not record.error():
                    records.append(record)
                else:
                    assert record.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                    unfinished.discard(record.partition())
        return sorted(records, key=lambda record: record.partition())
    finally:
        consumer.close()
