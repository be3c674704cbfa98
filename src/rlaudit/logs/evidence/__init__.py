"""The example rollouts behind each finding: sample them, fetch their text, and shorten it."""
