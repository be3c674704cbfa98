"""Turning a log's rows into rollouts, once its fields have been chosen."""
