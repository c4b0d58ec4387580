"""Linear classifiers on frozen features. They are convex, so they fit in a second."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]


def fit_logistic(
    features: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    decay: float,
    offsets: np.ndarray | float = 0,
) -> tuple[np.ndarray, float]:
    """The coefficients and the bias under which ``offsets`` become the logits of ``chances``."""

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logits = logits[:, 0] + offsets
        errors = weights * (expit(logits) - chances)
        return weights @ (np.logaddexp(0, logits) - chances * logits), errors[:, None]

    coefficients, bias = _fit(features, 1, loss, decay)
    return coefficients[:, 0], float(bias[0])


def fit_softmax(
    features: np.ndarray,
    chances: np.ndarray,
    weights: np.ndarray,
    decay: float,
    offsets: np.ndarray | float = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Likewise for several classes. Each row of ``chances`` sums to 1."""

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(logits + offsets, axis=1)
        return -weights @ (chances * logs).sum(axis=1), weights[:, None] * (np.exp(logs) - chances)

    return _fit(features, chances.shape[1], loss, decay)


def _fit(
    features: np.ndarray, outputs: int, loss: Loss, decay: float
) -> tuple[np.ndarray, np.ndarray]:
    """``loss`` takes the logits, and gives its value and its gradient."""
    features = features.astype(np.float32, copy=False)
    # The biases' slight decay keeps them finite where one answer is never given.
    decays = np.r_[np.full(features.shape[1], decay), decay / 100][:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        table = flat.reshape(-1, outputs)
        value, errors = loss(features @ table[:-1].astype(np.float32) + table[-1])
        gradient = np.r_[features.T @ errors.astype(np.float32), errors.sum(axis=0)[None]]
        return value + (decays * table**2).sum() / 2, (gradient + decays * table).ravel()

    start = np.zeros(len(decays) * outputs)
    options = dict(maxiter=100, ftol=1e-6)
    table = minimize(objective, start, jac=True, method='L-BFGS-B', options=options).x
    table = table.reshape(-1, outputs).astype(np.float32)
    return table[:-1], table[-1]
