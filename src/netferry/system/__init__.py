"""Files, processes, optional packages and the terminal. Nothing here knows about models."""
