# Every family and link on three real tables. Rscript tests/reference/fits.R
source("tests/reference/common.R")
suppressMessages({library(VGAM); library(rms)})

formulas <- c(wine = "rating ~ temp + contact",
              survey = "party ~ age + income + ideology + vote",
              jobs = "duration ~ log(compounds) + log(input_fields) + log(iterations) + day + hour")
cdfs <- list(logit = plogis, probit = pnorm, cloglog = function(t) -expm1(-exp(t)),
             loglog = function(t) exp(-exp(-t)), cauchit = pcauchy)

# VGAM's errors use the expected information, so take the observed from the definition.
observed_errors <- function(estimates, x, y, family, cdf) {
  cuts <- seq_len(max(y) - 1)
  loss <- function(p) {
    below <- cdf(outer(-drop(x %*% p[-cuts]), p[cuts], "+"))
    pmf <- if (family == "cumulative") cbind(below, 1) - cbind(0, below)
           else cbind(below, 1) * cbind(1, t(apply(1 - below, 1, cumprod)))
    -sum(log(pmf[cbind(seq_along(y), y)]))
  }
  units <- c(rep(1, length(cuts)), 1 / sqrt(colMeans(x^2)))
  hessian <- numDeriv::hessian(function(u) loss(estimates + u * units), 0 * units, method.args = list(eps = 0.02))
  sqrt(diag(solve(hessian))) * units
}

one_fit <- function(table, family, link) {
  formula <- as.formula(formulas[[table]]); data <- tables[[table]]
  if (family == "cumulative" && link != "cauchit") {
    fit <- clm(formula, data = data, link = link, control = tight)
    return(list(estimates = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))), loglik = fit$logLik))
  }
  x <- model.matrix(formula, data)[, -1]; y <- as.integer(data[[all.vars(formula)[1]]]); cuts <- max(y) - 1
  # VGAM has no loglog for probabilities; continuing under cloglog is stopping under loglog, mirrored.
  model <- switch(family,
    cumulative = cumulative("cauchitlink", parallel = TRUE),
    adjacent = acat(parallel = TRUE),
    sequential = if (link == "loglog") cratio("clogloglink", parallel = TRUE)
                 else do.call(sratio, list(paste0(link, "link"), parallel = TRUE)))
  fit <- suppressWarnings(vglm(formula, model, data, epsilon = 1e-11, maxit = 500, criterion = "coefficients"))
  sign <- if (family == "adjacent" || link == "loglog") -1 else 1
  estimates <- unname(coef(fit)) * sign * c(rep(1, cuts), rep(-1, ncol(x)))
  errors <- if (family == "adjacent") sqrt(diag(vcov(fit))) else observed_errors(estimates, x, y, family, cdfs[[link]])
  list(estimates = estimates, errors = unname(errors), loglik = logLik(fit))
}

expected <- list()
for (table in names(tables)) for (family in c("cumulative", "sequential", "adjacent"))
  for (link in if (family == "adjacent") "logit" else names(cdfs))
    expected[[paste(table, family, link)]] <- c(formula = formulas[[table]], one_fit(table, family, link))

fit <- orm(compounds ~ log(input_fields) + hour, data = jobs, eps = 1e-7, gradtol = 1e-6)
expected$continuous <- list(slopes = unname(tail(coef(fit), 2)), errors = unname(tail(sqrt(diag(vcov(fit))), 2)),
                            loglik = -fit$deviance[2] / 2)
fit <- clm(party ~ splines::bs(age, df = 5) + vote * ideology + education + offset(income / 10), data = survey,
           weights = tv_news + 1, control = tight)
expected$rich <- list(loglik = fit$logLik, fitted = head(fit$fitted.values, 10))
write_expected(expected, "fits")
