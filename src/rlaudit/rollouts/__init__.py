"""Audits of rollout logs."""
