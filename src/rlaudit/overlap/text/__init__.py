"""Tokenise, normalise and hash text, so that case, spacing and markup make no difference."""
