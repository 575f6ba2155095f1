# Mixed models, from clmm. Rscript tests/reference/mixed.R
source("tests/reference/common.R")

few_jobs <- jobs[seq(1, nrow(jobs), 3), ]
cases <- list(
  wine = list("wine", "rating ~ temp + contact + (1 | judge)", 10),
  wine_laplace = list("wine", "rating ~ temp + contact + (1 | judge)", 1),
  wine_probit = list("wine", "rating ~ temp + contact + (1 | judge)", 25, "probit"),
  wine_cloglog = list("wine", "rating ~ temp + contact + (1 | judge)", 1, "cloglog"),
  survey = list("survey", "party ~ ideology + (1 | income)", 25),
  survey_crossed = list("survey", "party ~ ideology + (1 | income) + (1 | education)", 1),
  jobs_nested = list("few_jobs", "duration ~ log(compounds) + (1 | protocol/day)", 1),
  jobs_slopes = list("few_jobs", "duration ~ log(compounds) + I(hour / 10) + (1 + I(hour / 10) | protocol)", 1),
  jobs_all = list("few_jobs", "duration ~ log(compounds) + (1 + I(hour / 10) | protocol) + (1 | iterations)", 1)
)
write_expected(lapply(cases, function(case) {
  link <- if (length(case) > 3) case[[4]] else "logit"
  fit <- clmm(as.formula(case[[2]]), get(case[[1]]), nAGQ = case[[3]], link = link)
  count <- length(coef(fit))
  list(table = case[[1]], formula = case[[2]], points = case[[3]], link = link, loglik = fit$logLik,
       estimates = unname(coef(fit)), errors = unname(sqrt(diag(vcov(fit)))[1:count]),
       variances = I(sort(unname(unlist(lapply(VarCorr(fit), diag))))),
       effects = head(ranef(fit)[[1]][[1]], 9), effect_variances = head(condVar(fit)[[1]][[1]], 9))
}), "mixed")
