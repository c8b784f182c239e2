"""Bytes and text to plain data and back. Nothing here knows about graphs."""
