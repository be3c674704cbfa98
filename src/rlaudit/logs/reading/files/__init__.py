"""Finding log files, and what their paths say."""
