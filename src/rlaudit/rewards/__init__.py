"""Rewards for verl, TRL, OpenRLHF and slime, each in that trainer's calling convention."""

from rlaudit.rewards import openrlhf, slime, trl, verl

__all__ = ["openrlhf", "slime", "trl", "verl"]
