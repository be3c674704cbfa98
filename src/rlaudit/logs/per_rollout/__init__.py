"""What one rollout shows by itself: its grade, how sure that is, and its other features."""
