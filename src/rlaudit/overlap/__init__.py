"""Find benchmark items in a corpus: a vectorised sieve, then a close reading of what it keeps."""
