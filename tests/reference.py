"""Slow naive Bayes, straight from the definitions, sharing no code with cnb."""

import numpy as np

import cnb

MODELS = [
    cnb.GaussianNB,
    cnb.MultinomialNB,
    cnb.ComplementNB,
    cnb.BernoulliNB,
    cnb.CategoricalNB,
    cnb.PoissonNB,
]


def sample(rng, rows=200, columns=7, classes=3, missing=0.0):
    """Small counts with many zeros, which every model accepts, and labels that they depend on."""
    y = np.resize(np.arange(classes), rows)
    rng.shuffle(y)
    X = rng.poisson(rng.uniform(0.3, 3, (classes, columns))[y]).astype(float)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y


def gaussian(x, w, members, query):
    def moments(rows):
        mean = np.average(x[rows], weights=w[rows])
        constant = x[rows].min() == x[rows].max()
        return mean, 0.0 if constant else np.average((x[rows] - mean) ** 2, weights=w[rows])

    everyone = np.ones(len(x), bool)
    if not len(x) or moments(everyone)[1] == 0:
        return np.zeros((len(query), len(members)))
    within = sum(w[rows].sum() * moments(rows)[1] for rows in members if rows.any()) / w.sum()
    terms = []
    for rows in members:
        mean, variance = moments(rows if rows.any() else everyone)
        variance = variance or 0.1 * within or 1e-9 * moments(everyone)[1]
        terms.append(-0.5 * np.log(2 * np.pi * variance) - (query - mean) ** 2 / (2 * variance))
    return np.transpose(terms)


def categorical(x, w, members, query, levels=None):
    levels = set(x) if levels is None else levels
    terms = np.zeros((len(query), len(members)))
    for k, rows in enumerate(members):
        rows = rows if rows.any() else np.ones(len(x), bool)
        for level in levels:
            share = (w[rows & (x == level)].sum() + 1) / (w[rows].sum() + len(levels))
            terms[query == level, k] = np.log(share)
    return terms


def bernoulli(x, w, members, query):
    return categorical(x > 0, w, members, query > 0, levels={False, True})


def poisson(x, w, members, query):
    if not len(x):
        return np.zeros((len(query), len(members)))
    pools = [rows if rows.any() else np.ones(len(x), bool) for rows in members]
    rates = np.array([((w * x)[rows].sum() + 1) / w[rows].sum() for rows in pools])
    return query[:, None] * np.log(rates) - rates


BY_COLUMN = {
    cnb.GaussianNB: gaussian,
    cnb.CategoricalNB: categorical,
    cnb.BernoulliNB: bernoulli,
    cnb.PoissonNB: poisson,
}


def joint(model, X, y, queries, weights=None):
    """Joint log scores under the model's default parameters."""
    X, queries, y = np.asarray(X, float), np.asarray(queries, float), np.asarray(y)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    X, y, w = X[w > 0], y[w > 0], w[w > 0]
    members = [y == label for label in np.unique(y)]
    log_prior = np.log([w[rows].sum() / w.sum() for rows in members])
    if model not in BY_COLUMN:
        complement = model is cnb.ComplementNB
        counts = np.array([(w * (rows ^ complement)) @ np.nan_to_num(X) for rows in members]) + 1
        scores = np.nan_to_num(queries) @ np.log(counts / counts.sum(axis=1, keepdims=True)).T
        return -scores if complement else scores + log_prior
    scores = np.tile(log_prior, (len(queries), 1))
    for x, query in zip(X.T, queries.T, strict=True):
        has, asked = ~np.isnan(x), ~np.isnan(query)
        own = [rows[has] for rows in members]
        scores[asked] += BY_COLUMN[model](x[has], w[has], own, query[asked])
    return scores


def probabilities(scores):
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def assert_same_model(model, other, queries, tolerance=1e-9):
    assert model.classes_.tolist() == other.classes_.tolist()
    np.testing.assert_allclose(model.class_count_, other.class_count_, rtol=tolerance)
    np.testing.assert_allclose(
        model.predict_joint_log_proba(queries),
        other.predict_joint_log_proba(queries),
        rtol=tolerance,
        atol=tolerance,
    )
