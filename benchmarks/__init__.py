"""Measurements of speed and of results. Run them from the repository's root with `python -m`."""
