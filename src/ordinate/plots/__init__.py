"""Figures, in matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from ordinate.plots.effects import forest, latent, probabilities, slopes_by_cut
from ordinate.plots.style import palette

__all__ = ["forest", "latent", "palette", "probabilities", "slopes_by_cut"]
