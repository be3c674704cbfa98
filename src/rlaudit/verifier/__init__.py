"""Audits of a verifier: call it safely, on responses whose truth is known."""
