"""`rlaudit probe`: see whether a spurious reward lifts the benchmark more than the control."""
