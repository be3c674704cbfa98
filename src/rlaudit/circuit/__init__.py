"""`rlaudit circuit`: where a model stores memorised answers, and its score without them."""
