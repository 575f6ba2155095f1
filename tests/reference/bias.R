# Mean bias reduction, from brglm2. Rscript tests/reference/bias.R
source("tests/reference/common.R")
suppressMessages(library(brglm2))

d <- read.csv("tests/reference/cases.csv")[1:60, ]
d <- transform(d, high = as.integer(y > 2), few = pmin(pmax(y, 1), 3))
d$sure <- as.integer(d$high == 1 & d$x > 0.5)
pick <- function(fit, kept) list(estimate = unname(coef(fit)[kept]), std_error = unname(sqrt(diag(vcov(fit)))[kept]))
binary <- function(link) pick(glm(high ~ x + sure, binomial(link), d, method = brglmFit, type = "AS_mean", epsilon = 1e-10,
                                  maxit = 1000), 2:3)
write_expected(list(
  logit = binary("logit"), probit = binary("probit"),
  adjacent = pick(bracl(ordered(few) ~ x + sure, d, parallel = TRUE, type = "AS_mean", epsilon = 1e-10, maxit = 1000), 3:4)
), "bias")
