"""The one path from data to a `Fit`, the immutable result of a linear or mixed model."""

from ordinate.fitting.assembly import assemble, is_zero_or_one, prepare
from ordinate.fitting.cautions import cautions_of
from ordinate.fitting.fit import Fit, LinearPredictor
from ordinate.fitting.random_effects import GroupEffects, RandomEffects, normal_rule
from ordinate.fitting.sampling import Sampling
from ordinate.fitting.specification import Specification
from ordinate.fitting.training import Training
