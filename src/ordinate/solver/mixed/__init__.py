"""Cumulative link mixed models.

The score is x slopes + z root u, where each group has its own standard normal u. The entries of `root` are
free in sign, so a variance of 0 is an ordinary point of the likelihood and not an edge.
"""
