"""Figures, in matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from ordinate.plots.curves import probabilities
from ordinate.plots.effects import caterpillar, forest, latent, slopes_by_cut
from ordinate.plots.predictions import confusion, reliability
from ordinate.plots.style import palette
from ordinate.plots.trials import shift

__all__ = [
    "caterpillar",
    "confusion",
    "forest",
    "latent",
    "palette",
    "probabilities",
    "reliability",
    "shift",
    "slopes_by_cut",
]
