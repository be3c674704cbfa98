"""Logs that were printed for people to read: labelled blocks, bare blocks, and JSON among text."""
