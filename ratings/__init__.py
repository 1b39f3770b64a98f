"""Tables of ratings and of choices: sources, cleaning, the history split and contexts."""

from mocrb.ratings.choices.load import load_panel
from mocrb.ratings.choices.panel import Panel
from mocrb.ratings.load import load_ratings
from mocrb.ratings.sources.tripadvisor import tripadvisor_numbers
from mocrb.ratings.table import Ratings

__all__ = ["Panel", "Ratings", "load_panel", "load_ratings", "tripadvisor_numbers"]
