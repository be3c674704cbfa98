"""What every command shares: errors, options, results, storage and statistics."""
