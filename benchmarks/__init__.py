"""Measures livefactors beside its peers. `make bench` runs it."""
