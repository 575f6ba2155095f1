"""From rows of numbers to the maximum of a likelihood, and its covariance."""

from ordinate.solver.columns import dependent_columns
from ordinate.solver.estimates import (
    crossed_rows,
    curves_run_away,
    estimates_of,
    reference_of,
    to_raw_origins,
)
from ordinate.solver.hessian import NO_BAND, Band, Cholesky, Covariance, CovarianceParts, Hessian, scaled_eigh
from ordinate.solver.jackknife import Jackknife, Moves
from ordinate.solver.likelihood import Layout
from ordinate.solver.line_search import backtrack
from ordinate.solver.newton import Tolerance, is_finite, minimize
from ordinate.solver.problem import Problem
from ordinate.solver.profile import Profile
from ordinate.solver.reference import LEAST_DEGREES, Reference
from ordinate.solver.rows import Rows, Source
from ordinate.solver.settings import Settings
from ordinate.solver.solving import NonFiniteColumns, Solution, solve
from ordinate.solver.standard_errors import (
    Absent,
    Clustered,
    ClusteredSurvey,
    ClusterJackknife,
    ModelBased,
    StandardErrors,
    Survey,
    Uncertainty,
)
