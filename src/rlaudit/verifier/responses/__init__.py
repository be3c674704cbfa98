"""The synthetic responses that a verifier is tested on: their kinds, and how each is written."""
