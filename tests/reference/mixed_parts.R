# Mixed models with nominal and scale terms, from clmm2. Rscript tests/reference/mixed_parts.R
source("tests/reference/common.R")

arthritis <- transform(na.omit(public("multgee", "arthritis")), y = ordered(y), id = factor(id))
described <- function(fit) {
  table <- summary(fit)$coefficients
  list(loglik = fit$logLik, estimates = unname(table[, 1]), errors = unname(table[, 2]), deviation = unname(fit$stDev))
}
plain <- clmm2(y ~ time + baseline + trt, random = id, data = arthritis, nAGQ = 15, Hess = TRUE)
write_expected(list(
  plain = c(described(plain), list(deviation_interval = c(confint(profile(plain, range = c(1.3, 2.4), nSteps = 12))))),
  nominal = described(clmm2(y ~ time + baseline, nominal = ~trt, random = id, data = arthritis, nAGQ = 15, Hess = TRUE)),
  scale = described(clmm2(y ~ time + baseline, scale = ~trt, random = id, data = arthritis, nAGQ = 15, Hess = TRUE))
), "mixed_parts")
