"""Evaluates scalar trees at sample points, within a budget of work."""
