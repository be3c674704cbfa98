"""`rlaudit overlap`: find benchmark items in a corpus.

text/     tokenises, normalises and hashes text
queries/  turns each benchmark question into a query, without its boilerplate
search/   finds the queries in one file: an n-gram prefilter, then alignment; and exact matching
corpus    runs that over many files, in parallel, and stores what is finished
"""
