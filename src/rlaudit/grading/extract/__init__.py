"""Which text of a response is its answer. Nothing here sees the gold."""
