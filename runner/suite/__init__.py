"""A fixed set of tasks with one score card, after bsuite (Osband et al., 2020)."""
