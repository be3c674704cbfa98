"""What a rollout does between its first stated answer and its last."""
