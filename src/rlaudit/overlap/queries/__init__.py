"""Turn benchmark questions into search queries."""
