"""Membership inference: which benchmark items a model has seen in training."""
