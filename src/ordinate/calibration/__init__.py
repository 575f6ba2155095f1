"""What is learned from any model's held-out distributions: calibration, intervals and cut points."""

from ordinate.calibration.calibrator import Calibrator
from ordinate.calibration.conformal import ConformalIntervals, on_scale
from ordinate.calibration.cuts import KappaCuts
from ordinate.calibration.out_of_fold import OutOfFold
