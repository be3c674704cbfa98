"""Fresh variants of a benchmark's items, with golds that are computed and not guessed."""
