"""Bytes and text to plain data and back. Nothing here knows about graphs."""

COPY_AGAIN = "Download or copy it again"  # The cure for a file that is damaged or cut short.
