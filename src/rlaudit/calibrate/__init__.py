"""`rlaudit calibrate`: each detector's error rates where exposure is known."""
