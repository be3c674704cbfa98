"""A model's benchmark scores, and where the responses behind them come from."""
