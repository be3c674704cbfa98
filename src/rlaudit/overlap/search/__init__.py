"""Search one corpus file for the queries.

A stored search goes stale when code here, or any that it imports, changes. So nothing here imports
results, findings or pages.
"""
