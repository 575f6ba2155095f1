# Rubin's rules, from mice. Rscript tests/reference/pool.R
source("tests/reference/common.R")
suppressMessages(library(mice))

d <- transform(read.csv("tests/reference/cases.csv")[1:150, ], y = ordered(y))
row <- seq_len(nrow(d)) - 1
# Each table fills every third x by a rule that the tests repeat.
fits <- function(formula) as.mira(lapply(1:8, function(m) {
  MASS::polr(formula, transform(d, x = ifelse(row %% 3 == 0, sin(m * (row + 1)), x)), Hess = TRUE, control = list(reltol = 1e-14))
}))
table <- summary(pool(fits(y ~ x + z)), conf.int = TRUE)[1:2, ]
write_expected(list(
  coefficients = list(estimate = table$estimate, std_error = table$std.error, df = table$df, p_value = table$p.value,
                      ci_low = table[["2.5 %"]]),
  joint = list(result = as.numeric(D1(fits(y ~ x + z + k), fits(y ~ k))$result))
), "pool")
