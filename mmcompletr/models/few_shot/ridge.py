"""Ridge regression, which also says what it would have made of each sample without seeing it."""

import torch
from torch import Tensor, nn

_FOLDS = 4


def fit_ridge(
    inputs: Tensor, targets: Tensor, weights: Tensor, groups: Tensor, decay: float
) -> tuple[Tensor, Tensor]:
    """The coefficients for :func:`linear`, and each sample's prediction by the other folds.

    Args:
        targets: Samples x outputs.
        groups: Samples with the same number stay in one fold.
        decay: The penalty, relative to the mean spread of an input.
    """
    mean = weights @ inputs / weights.sum()
    design = nn.functional.pad(inputs - mean, (0, 1), value=1.0)
    folds, roots = [groups % _FOLDS == fold for fold in range(_FOLDS)], weights.sqrt()[:, None]
    weighted = [(design[rows] * roots[rows], targets[rows] * roots[rows]) for rows in folds]
    grams = torch.stack([x.T @ x for x, _ in weighted])
    moments = torch.stack([x.T @ y for x, y in weighted])

    # A row for each fold's model, which leaves that fold out, and a last one for all samples.
    seen = 1 - torch.eye(_FOLDS + 1, _FOLDS, device=inputs.device)
    grams, moments = (torch.tensordot(seen, each, dims=1) for each in (grams, moments))
    diagonals = grams.diagonal(dim1=1, dim2=2)
    diagonals[:, :-1] += decay * diagonals[-1, :-1].mean()
    diagonals += 1e-4
    *partial, whole = torch.cholesky_solve(moments, torch.linalg.cholesky(grams))

    unseen = torch.empty_like(targets)
    for rows, coefficients in zip(folds, partial, strict=True):
        unseen[rows] = design[rows] @ coefficients
    return torch.cat([whole[:-1], whole[-1:] - mean @ whole[:-1]]), unseen


def linear(coefficients: Tensor, inputs: Tensor) -> Tensor:
    """The last row of ``coefficients`` is the bias."""
    return inputs @ coefficients[:-1] + coefficients[-1]
