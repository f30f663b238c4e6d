"""Bayes' rule on numbers that you supply, worked in logarithms so that nothing underflows."""

import reprlib
from typing import Any

import numpy as np

from cnb.arrays import Floats
from cnb.data.columns import as_column


def posterior(prior: Any, *likelihoods: Any, log: bool = False) -> Any:
    """The probability of each hypothesis after observations that are independent given it.

    `prior` holds each hypothesis's probability, or its count: it is scaled to sum to 1. Each
    likelihood holds the probability, or density, of one observation under each hypothesis.
    Sequences give an array. Mappings are matched by key and give a dict. If the observations are
    impossible under every hypothesis, the result is the prior.
    """
    names, log_prior, log_joint = _log_terms(prior, likelihoods)
    result = _normalised(log_joint if np.isfinite(log_joint).any() else log_prior)
    result = result if log else np.exp(result)
    return result if names is None else dict(zip(names, result.tolist(), strict=True))


def evidence(prior: Any, *likelihoods: Any, log: bool = False) -> float:
    """The probability of the observations over all hypotheses: the divisor in `posterior`."""
    total = np.logaddexp.reduce(_log_terms(prior, likelihoods)[2])
    return float(total if log else np.exp(total))


def _log_terms(prior: Any, likelihoods: tuple[Any, ...]) -> tuple[list[Any] | None, Floats, Floats]:
    names = list(prior.keys()) if hasattr(prior, "keys") else None
    log_prior = _logarithms(prior, names, "the prior")
    if not np.isfinite(log_prior).any():
        raise ValueError("The prior must give some hypothesis a probability above zero.")
    log_prior = _normalised(log_prior)
    log_joint = log_prior.copy()
    for number, likelihood in enumerate(likelihoods, 1):
        terms = _logarithms(likelihood, names, f"likelihood {number}")
        if len(terms) != len(log_prior):
            raise ValueError(
                f"The prior has {len(log_prior)} hypotheses, but likelihood {number} "
                f"has {len(terms)}."
            )
        log_joint += terms
    return names, log_prior, log_joint


def _logarithms(values: Any, names: list[Any] | None, what: str) -> Floats:
    if hasattr(values, "keys"):
        keys = list(values.keys())
        if names is None:
            raise ValueError(f"The hypotheses are named in {what}, so name them in the prior too.")
        if set(keys) != set(names):
            raise ValueError(
                f"The prior names {reprlib.repr(names)}, but {what} names {reprlib.repr(keys)}."
            )
        values = [values[name] for name in names]
    numbers = as_column(values, what).numbers().astype(np.float64)
    valid = (numbers >= 0) & (numbers < np.inf)
    if not valid.all():
        place = int(valid.argmin())
        raise ValueError(
            f"Probabilities must be finite and not negative, but {what} gives {numbers[place]} "
            f"for hypothesis {(place if names is None else names[place])!r}."
        )
    with np.errstate(divide="ignore"):
        return np.log(numbers)


def _normalised(logarithms: Floats) -> Floats:
    shifted: Floats = logarithms - logarithms.max()
    shifted -= np.logaddexp.reduce(shifted)
    return shifted
