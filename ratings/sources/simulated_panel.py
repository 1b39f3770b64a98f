"""A synthetic choice panel: people choose among hotel offers by a mixed logit."""

import numpy as np

from mocrb.ratings.choices.panel import Panel

# Per attribute: the mean of its weight, the weight's loadings on two traits (thrift and love of comfort), and its own
# standard deviation. The price's row is for the logarithm of minus its weight, so that nobody likes to pay.
WEIGHTS = {
    "price": (-3.8, 0.5, -0.2, 0.3),  # a night
    "distance": (-0.3, 0.1, 0.0, 0.25),  # km from the centre
    "stars": (0.6, -0.1, 0.5, 0.3),
    "review_score": (0.7, 0.0, 0.3, 0.4),  # out of 10
    "breakfast": (0.6, 0.3, 0.4, 0.8),
    "free_cancellation": (0.5, 0.3, 0.0, 0.9),
}


def simulate_panel(n_users: int = 300, n_tasks: int = 15, n_alternatives: int = 4, seed: int = 0) -> Panel:
    """Each of `n_users` has `n_tasks`, and takes the offer with the highest utility plus Gumbel noise."""
    rng = np.random.default_rng(seed)
    mean, *loadings, deviation = np.array(list(WEIGHTS.values())).T
    weights = mean + rng.normal(size=(n_users, 2)) @ loadings + deviation * rng.normal(size=(n_users, len(mean)))
    weights[:, 0] = -np.exp(weights[:, 0])

    shape = n_users, n_tasks, n_alternatives
    distance, stars = rng.uniform(0.2, 8, shape).round(1), rng.integers(2, 6, shape)
    review_score = rng.normal(7 + 0.3 * stars, 0.7).clip(5, 10).round(1)
    breakfast, free_cancellation = rng.integers(2, size=(2, *shape))
    # Better offers cost more, which makes each choice a trade-off.
    price = ((50 + 25 * stars - 4 * distance + 10 * breakfast) * rng.uniform(0.65, 1.35, shape)).round()
    values = np.stack([price, distance, stars, review_score, breakfast, free_cancellation], axis=-1)
    utility = np.einsum("utai,ui->uta", values, weights) + rng.gumbel(size=shape)

    users, tasks, _ = np.indices(shape).reshape(3, -1)
    return Panel.from_rows(
        users,
        tasks,
        values.reshape(-1, len(WEIGHTS)),
        (utility == utility.max(axis=-1, keepdims=True)).ravel(),
        name="simulated",
        attributes=tuple(WEIGHTS),
        simulated=True,
        notes=("source: hotel offers, chosen by a mixed logit with correlated weights and a lognormal price weight",),
    )
