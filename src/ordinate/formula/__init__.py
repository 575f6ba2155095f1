"""From a formula and a frame to matrices. Only this folder imports formulaic."""

from ordinate.formula.code import needs_all_rows
from ordinate.formula.constraints import read_hypothesis
from ordinate.formula.design import Design, Settled
from ordinate.formula.parsed import ParsedFormula, Terms, parse_parts
from ordinate.formula.predictor import ColumnNames, Matrices, Predictor, require_finite
from ordinate.formula.safety import require_safe
from ordinate.formula.splines import BEND
from ordinate.formula.terms import INTERCEPT, Factor, Term, term_name, variables_of
