"""Sending events to Kafka, and making some up."""
