"""Sum the rollouts into rates by step, task and run, and into paired differences."""
