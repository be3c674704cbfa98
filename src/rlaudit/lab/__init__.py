"""Experiments that make ground truth."""
