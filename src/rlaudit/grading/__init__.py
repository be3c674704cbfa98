"""The grader: find the final answer in a response and compare it with the gold."""
