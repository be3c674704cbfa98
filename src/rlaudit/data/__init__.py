"""The one reader of tabular files, local or remote."""
