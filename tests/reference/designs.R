# Survey designs, from survey::svyolr, on a simulated sample. Rscript tests/reference/designs.R
source("tests/reference/common.R")
suppressMessages(library(survey))

d <- read.csv("tests/reference/cases.csv")
row <- seq_len(nrow(d)) - 1
d <- transform(d, y = ordered(y), stratum = row %/% 100, unit = row %% 100 %/% 25, half = row %% 2, w = 1 + k + (row %% 3),
               size = 6 + row %/% 100, people = 150 + 50 * (row %/% 100), inside = x > 0 & row %% 100 >= 25 * (row < 100))
d$z[row < 25] <- NA
pick <- function(design) {
  fit <- suppressWarnings(svyolr(y ~ x + z, design, control = list(reltol = 1e-14)))
  list(estimate = unname(fit$coefficients), std_error = unname(SE(fit)[1:2]))
}
nested <- svydesign(~unit, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
halves <- svydesign(~half, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
replicated <- function(design) {
  weights <- weights(design, "analysis") / d$w
  # svyolr gives errors of 0 for replicate designs, so clm makes the refits.
  found <- withReplicates(design, function(w, data) clm(y ~ x + z, data = cbind(data, n = w), weights = n, control = tight)$beta)
  list(estimate = unname(coef(found)), std_error = unname(SE(found)),
       ratios = unname(weights[!duplicated(paste(d$stratum, d$unit, d$half)), ]))
}
write_expected(list(
  nested = pick(nested),
  rows = pick(svydesign(~1, strata = ~stratum, weights = ~w, fpc = ~people, data = d)),
  finite = pick(svydesign(~unit, strata = ~stratum, weights = ~w, fpc = ~size, nest = TRUE, data = d)),
  part = pick(subset(nested, inside)),
  jackknife = replicated(as.svrepdesign(nested, "JKn")),
  brr = replicated(as.svrepdesign(halves, "BRR")),
  fay = replicated(as.svrepdesign(halves, "Fay", fay.rho = 0.3))
), "designs")
