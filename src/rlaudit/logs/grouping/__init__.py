"""What only a comparison of all the files shows: duplicates, shards, runs and tasks."""
