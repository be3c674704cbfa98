"""`rlaudit train`: RL straight from a base model, on TRL's GRPOTrainer."""
