"""The grader: extract the final answer from a response and compare it with the gold.

Start at `grade.py`. `extract/` finds the answer without seeing the gold, `equivalence/` compares
two answers, and `reward.py` adds the stricter conditions of the training reward.

The grader is rule-based. Its word lists, scores and text windows were set by hand against labelled
responses, and none is fitted. Lengths and distances are in characters unless a name says otherwise.
"""
