"""From the records of a log to rollouts."""
