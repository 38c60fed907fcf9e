"""Fetch, decode, learn, commit; and stand by while another worker does."""
