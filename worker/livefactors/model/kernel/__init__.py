"""The compiled steps of learning. Every function here works on rows in place, one event at a time."""
