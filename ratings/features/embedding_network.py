"""The network that trains the id embeddings (Wanigasekara et al., IJCAI 2019), in NumPy.

    overall rating ~ w' relu(W [e_user, e_item] + b) + c,  fitted by Adam on the squared error

Importing torch would make a first start half as long again. The random draws are those of `torch.manual_seed(0)`:
stored runs were made with them, and resume only with the same contexts.
"""

import math

import numpy as np

from mocrb.kernel import in_place, kernel
from mocrb.threads import one_blas_thread

WIDTH = 5
HIDDEN = 32
START_SPREAD = 0.05
LEARNING_RATE = 5e-4
BATCH_SIZE = 32
EPOCHS = 4
MAX_STEPS_PER_EPOCH = 1_000  # larger tables take larger batches, so that time grows linearly


def train(pairs: np.ndarray, overall: np.ndarray, n_ids: int) -> np.ndarray:
    """(n_ids, WIDTH) embeddings, from which a network predicts the (n,) ratings of the (n, 2) pairs of ids."""
    rng = np.random.RandomState(0)  # the Mersenne Twister, as in torch
    _normal(rng, n_ids * WIDTH)  # torch's default initialisation, which the next line replaces
    start = [START_SPREAD * _normal(rng, n_ids * WIDTH)]
    for n_inputs, n_outputs in ((2 * WIDTH, HIDDEN), (HIDDEN, 1)):
        start += [(2 * _uniform(rng, n) - 1) / math.sqrt(n_inputs) for n in (n_inputs * n_outputs, n_outputs)]
    weights, ends = np.concatenate(start, dtype=np.float32), np.cumsum([len(each) for each in start[:-1]])
    gradient, mean, square = np.zeros((3, len(weights)), np.float32)
    layers, gradients, step = np.split(weights, ends), np.split(gradient, ends), 0
    if len(overall):
        targets = ((overall - overall.mean()) / (overall.std() or 1.0)).astype(np.float32)
        batch_size = max(BATCH_SIZE, math.ceil(len(targets) / MAX_STEPS_PER_EPOCH))
        with one_blas_thread():
            for _ in range(EPOCHS):
                order = np.arange(len(targets))
                _shuffle(order, _random_bits(rng, len(order) - 1))
                for batch in np.split(order, range(batch_size, len(order), batch_size)):
                    _differentiate(layers, pairs[batch], targets[batch], gradients)
                    step += 1
                    _adam(weights, gradient, mean, square, LEARNING_RATE / (1 - 0.9**step), (1 - 0.999**step) ** -0.5)
    return layers[0].reshape(n_ids, WIDTH).copy()


def _differentiate(layers: list[np.ndarray], pairs: np.ndarray, targets: np.ndarray, out: list[np.ndarray]) -> None:
    """Add the gradient of the mean squared error to `out`."""
    vectors, first, first_bias, last, last_bias = layers
    places, first = (WIDTH * pairs[..., None] + np.arange(WIDTH)).ravel(), first.reshape(HIDDEN, -1)
    inputs = vectors[places].reshape(len(pairs), -1)
    hidden = np.maximum(inputs @ first.T + first_bias, 0)
    errors = (hidden @ last + last_bias - targets) * (2 / len(pairs))
    hidden_gradient = errors[:, None] * last * (hidden > 0)
    np.add.at(out[0], places, (hidden_gradient @ first).ravel())
    out[1] += (hidden_gradient.T @ inputs).ravel()
    out[2] += hidden_gradient.sum(axis=0)
    out[3] += errors @ hidden
    out[4] += errors.sum()


@in_place
@kernel
def _adam(
    weights: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, rate: float, correction: float
) -> None:
    """One step, which leaves `gradient` at zero."""
    for n in range(len(weights)):
        moved = mean[n] + np.float32(0.1) * (gradient[n] - mean[n])
        mean[n] = moved if moved > 1e-30 or moved < -1e-30 else np.float32(0)  # subnormal numbers are slow
        square[n] = np.float32(0.999) * square[n] + np.float32(0.001) * gradient[n] * gradient[n]
        weights[n] -= np.float32(rate) * mean[n] / (math.sqrt(square[n]) * np.float32(correction) + np.float32(1e-8))
        gradient[n] = 0


@in_place
@kernel
def _shuffle(order: np.ndarray, words: np.ndarray) -> None:
    for n in range(len(words)):
        other = n + words[n] % (len(order) - n)
        order[n], order[other] = order[other], order[n]


def _random_bits(rng: np.random.RandomState, n: int) -> np.ndarray:
    return rng.randint(2**32, size=n, dtype=np.uint32)


def _uniform(rng: np.random.RandomState, n: int) -> np.ndarray:
    return _random_bits(rng, n) % 2**24 / 2**24


def _normal(rng: np.random.RandomState, n: int) -> np.ndarray:
    """Box and Muller's method in blocks of 16. Where n is no multiple of that, one more block gives the last 16."""
    blocks = np.append(_uniform(rng, n)[: n - n % 16], _uniform(rng, 16 if n % 16 else 0)).reshape(-1, 16)
    radii, angles = np.sqrt(-2 * np.log(1 - blocks[:, :8])), 2 * np.pi * blocks[:, 8:]
    drawn = np.hstack([radii * np.cos(angles), radii * np.sin(angles)]).ravel()
    return np.append(drawn[:-16][: max(n - 16, 0)], drawn[-16:])[:n]
