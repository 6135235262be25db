"""What scripts/peers runs. Only `measure` and the contests need more than the standard library."""
