"""The definitions, in mpmath, with no care for speed and enough digits not to need any for tails."""

import mpmath as mp

LINKS = ["logit", "probit", "cloglog", "loglog", "cauchit"]
MODELS = [(family, link) for family in ("cumulative", "sequential") for link in LINKS] + [
    ("adjacent", "logit")
]

CDF = {
    "logit": lambda t: 1 / (1 + mp.exp(-t)),
    "probit": mp.ncdf,
    "cloglog": lambda t: -mp.expm1(-mp.exp(t)),
    "loglog": lambda t: mp.exp(-mp.exp(-t)),
    "cauchit": lambda t: mp.atan(t) / mp.pi + mp.mpf(1) / 2,
}
_MIRROR = {"cloglog": "loglog", "loglog": "cloglog"}


def survival(link, t):
    return CDF[_MIRROR.get(link, link)](-t)


def pmf(family, link, logits):
    z = [mp.mpf(value) for value in logits]
    below, above = [CDF[link](-value) for value in z], [survival(link, -value) for value in z]
    if family == "cumulative":
        middle = [
            below[k + 1] - below[k] if below[k] < 0.5 else above[k] - above[k + 1] for k in range(len(z) - 1)
        ]
        return [below[0], *middle, above[-1]]
    if family == "sequential":
        return [mp.fprod(above[:k]) * stop for k, stop in enumerate([*below, 1])]
    weights = [mp.exp(mp.fsum(z[:k])) for k in range(len(z) + 1)]
    return [weight / mp.fsum(weights) for weight in weights]


def coral(link, logits, rank):
    return -mp.fsum(mp.log(survival(link, -z) if rank > k else CDF[link](-z)) for k, z in enumerate(logits))


def value_and_slope(function, at):
    with mp.workdps(80):
        at, step = mp.mpf(at), mp.mpf(10) ** -25
        return float(function(at)), float((function(at + step) - function(at - step)) / (2 * step))
