"""The maths that every model shares, written once for NumPy and torch."""

from ordinate.core.arrays import (
    Array,
    along_levels,
    backend,
    blocks,
    is_tensor,
    levels_last,
    returned_like,
    to_numpy,
    unflattened,
)
from ordinate.core.checks import (
    MAX_DENSE_PARAMETERS,
    PADDING_SHARE,
    finite_array,
    finite_vector,
    is_padding,
    one_of,
    probability_rows,
    weight_vector,
)
from ordinate.core.distribution import BaseDistribution, OrdinalDistribution
from ordinate.core.dummies import WithCodes
from ordinate.core.families import FAMILIES, Family, get_family
from ordinate.core.families.base import pmf_of_exceedance, sums_above
from ordinate.core.families.row_terms import RowTerms
from ordinate.core.levels import (
    IGNORED,
    Levels,
    carried_order,
    is_missing,
    is_numeric,
    label_array,
    numeric_labels,
    refuse_missing,
)
from ordinate.core.links import LINKS, Link
