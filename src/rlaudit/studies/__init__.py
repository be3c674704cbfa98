"""Small reproductions of published claims, each made of rlaudit's own commands."""
