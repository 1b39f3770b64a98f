"""What a booking site knows of its guest, as the (I, W) `user_context`. Nothing here reads what is hidden.

The first three columns have a value for each objective, and the others are the same in every row.
"""

import numpy as np

from mocrb.kernel import kernel

COLUMNS = (
    "weight",  # the mean of a Bayesian linear regression of the guest's stars on their stays' ratings
    "weight deviation",  # its standard deviation
    "booking lead",  # how far the booked hotels' mean ratings lay above those of their lists
    "recent stars",  # a moving average of the stars less their usual level
    "recent misses",  # a moving average of 1 for a visit without a booking
    "share of visits",  # of those that a guest can make
    "log visits",
)
WEIGHT, DEVIATION, LEAD, RECENT_STARS, RECENT_MISSES, SHARE_OF_VISITS, LOG_VISITS = range(len(COLUMNS))
RECENCY = 0.3  # the newest visit's share of a moving average
PRIOR_DEVIATION, STAR_VARIANCE = 0.4, 0.4  # of a weight, and of stars around their regression


@kernel
def start_summary(summary: np.ndarray, covariance: np.ndarray) -> None:
    """For a new guest. Each objective starts with the same weight."""
    summary[:], covariance[:] = 0, 0
    for i in range(len(summary)):
        summary[i, WEIGHT], summary[i, DEVIATION] = 1.5 / len(summary), PRIOR_DEVIATION
        covariance[i, i] = PRIOR_DEVIATION**2


@kernel
def note_visit(summary: np.ndarray, visits: int, max_visits: int, missed: bool) -> None:
    misses = summary[0, RECENT_MISSES] + RECENCY * (missed - summary[0, RECENT_MISSES])
    log_visits = np.log1p(visits) / np.log1p(max_visits)
    for i in range(len(summary)):
        summary[i, RECENT_MISSES], summary[i, LOG_VISITS] = misses, log_visits
        summary[i, SHARE_OF_VISITS] = visits / max_visits


@kernel
def note_booking(summary: np.ndarray, ratings: np.ndarray, slate: np.ndarray, shown: np.ndarray, hotel: int) -> None:
    """`ratings` (A, I) are the hotels' standardised means. Early bookings count most, and the sum stays bounded."""
    n_shown = shown.sum()
    for i in range(len(summary)):
        lead = ratings[hotel, i]
        for k in range(len(slate)):
            lead -= shown[k] * ratings[slate[k], i] / n_shown
        summary[i, LEAD] = 0.9 * summary[i, LEAD] + RECENCY * lead


@kernel
def note_stay(summary: np.ndarray, covariance: np.ndarray, review: np.ndarray, stars: float) -> None:
    """A Kalman filter's update by one stay: its (I,) standardised review, and the stars less their usual level."""
    spread, variance, surprise = np.zeros(len(review)), STAR_VARIANCE, stars
    for i in range(len(review)):
        for j in range(len(review)):
            spread[i] += covariance[i, j] * review[j]
        variance += spread[i] * review[i]
        surprise -= summary[i, WEIGHT] * review[i]
    recent = summary[0, RECENT_STARS] + RECENCY * (stars - summary[0, RECENT_STARS])
    for i in range(len(review)):
        for j in range(len(review)):
            covariance[i, j] -= spread[i] * spread[j] / variance
        summary[i, WEIGHT] += spread[i] * surprise / variance
        summary[i, DEVIATION], summary[i, RECENT_STARS] = np.sqrt(covariance[i, i]), recent
