"""Tables, tests and effects. Each takes a `Fit`, and none knows of the models that call it."""

from ordinate.inference.coefficients import covariance_table, information_criteria, parameter_tables
from ordinate.inference.effects import average_predictions
from ordinate.inference.population import Population
from ordinate.inference.summary import Summary, summarise, text_table
from ordinate.inference.tables import coefficients_named, critical_value, readable
