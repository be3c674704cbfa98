"""Zero-RL on TRL's GRPOTrainer."""
