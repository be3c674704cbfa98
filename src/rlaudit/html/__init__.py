"""Results as one offline HTML page, with no script."""
