# Richer models, robust errors, tests and effects. Rscript tests/reference/inference.R
source("tests/reference/common.R")
suppressMessages({library(VGAM); library(sandwich); library(emmeans)})

survey$w <- 1 + survey$tv_news / 2
base <- party ~ age + ideology + vote
fit <- function(formula = base, ...) do.call(clm, list(formula, data = quote(survey), control = tight, ...))
report <- function(m, v = vcov(m)) list(estimates = unname(coef(m)), errors = unname(sqrt(diag(v))), loglik = m$logLik)
expected <- list(
  nominal = report(fit(party ~ age + ideology, nominal = ~vote)),
  scale = report(fit(scale = ~ age + vote)),
  both = report(fit(party ~ age + ideology, nominal = ~vote, scale = ~income, link = "probit"))
)
for (structure in c("equidistant", "symmetric")) for (table in c("wine", "survey")) {
  m <- if (table == "wine") clm(rating ~ temp + contact, data = tables$wine, threshold = structure, control = tight)
       else fit(threshold = structure)
  expected[[paste(structure, table)]] <- list(estimates = unname(c(m$Theta, m$beta)), loglik = m$logLik, df = m$edf,
                                              errors = unname(tail(sqrt(diag(vcov(m))), length(m$beta))))
}
for (family in c("sequential", "adjacent")) {
  model <- if (family == "adjacent") acat(parallel = FALSE ~ 1 + vote) else sratio(parallel = FALSE ~ 1 + vote)
  expected[[paste("nominal", family)]] <- list(loglik = logLik(vglm(base, model, survey, epsilon = 1e-11)))
}

m <- fit(); weighted <- fit(weights = quote(w))
expected$cluster <- report(m, vcovCL(m, cluster = survey$income))
expected$sampling <- report(weighted, sandwich(weighted))
expected$sampling_cluster <- report(weighted, vcovCL(weighted, cluster = survey$income))

expected$term_tests <- drop1(fit(party ~ age + education + vote), test = "Chisq")$LRT[-1]
expected$type_two <- 2 * (fit(party ~ ideology + vote)$logLik - fit(party ~ vote)$logLik)
expected$nominal_test <- sapply(c(~age, ~ideology, ~vote), function(term) 2 * (fit(nominal = term)$logLik - m$logLik))
expected$wine_nominal_test <- nominal_test(clm(rating ~ temp + contact, data = tables$wine))$LRT[-1]
dense <- function(model) unname(confint(profile(model, step.warn = 0, nsteps = 60, max.steps = 300)))
expected$profile <- dense(m)
expected$profile_scale <- dense(fit(scale = ~age))

# Brant (1990), from binary fits.
x <- model.matrix(base, survey); y <- as.integer(survey$party); p <- ncol(x) - 1
binary <- lapply(1:6, function(k) glm.fit(x, y > k, family = binomial(), control = list(epsilon = 1e-14)))
above <- sapply(binary, fitted); slopes <- c(sapply(binary, coef)[-1, ])
moment <- function(k, l) crossprod(x, x * (pmin(above[, k], above[, l]) - above[, k] * above[, l]))
v <- do.call(rbind, lapply(1:6, function(k) do.call(cbind, lapply(1:6, function(l)
  (solve(moment(k, k)) %*% moment(k, l) %*% solve(moment(l, l)))[-1, -1]))))
brant <- function(columns, v) {
  d <- kronecker(cbind(1, -diag(5)), diag(p)[columns, , drop = FALSE])
  drop(t(d %*% slopes) %*% solve(d %*% v %*% t(d), d %*% slopes))
}
expected$brant <- sapply(list(1, 2, 3, 1:3), brant, v)
stacked <- data.frame(survey[rep(seq_along(y), 6), ], cut = factor(rep(1:6, each = length(y))), up = c(outer(y, 1:6, ">")))
stacked$dole <- as.numeric(stacked$vote == "Dole")
joint <- glm(up ~ 0 + cut + cut:age + cut:ideology + cut:dole, binomial, stacked, epsilon = 1e-14)
by_cut <- 6 + c(t(matrix(1:18, 6)))
expected$brant_cluster <- sapply(list(1, 2, 3, 1:3), brant, vcovCL(joint, cluster = stacked$age)[by_cut, by_cut])

rich <- fit(party ~ poly(age, 2, raw = TRUE) + ideology * vote + log(income), scale = ~ideology)
at <- list(age = 40, ideology = 5, vote = "Dole", income = 20)
grid <- function(mode, by) summary(emmeans(rich, by, at = at, mode = mode))
columns <- function(table) list(estimates = table[[ncol(table) - 4]], errors = table$SE)
expected$emmeans <- list(probability = columns(grid("prob", ~party)), exceedance = columns(grid("exc.prob", ~cut)),
                         expected_rank = columns(grid("mean.class", ~1)))

# Average effects, by numerical derivatives of clm's own predictions.
rich <- fit(party ~ splines::bs(age, df = 4) + ideology * vote + log(income) + tv_news, nominal = NULL)
average <- function(coefficients, ...) {
  changed <- transform(survey, ...); changed$party <- NULL
  model <- rich; model$coefficients[] <- coefficients; model$alpha[] <- coefficients[1:6]; model$beta[] <- coefficients[-(1:6)]
  colMeans(suppressWarnings(predict(model, changed))$fit)
}
effects <- function(b) c(
  (average(b, age = age + 1e-3) - average(b, age = age - 1e-3)) / 2e-3,
  (average(b, ideology = ideology + 1e-4) - average(b, ideology = ideology - 1e-4)) / 2e-4,
  average(b, vote = factor("Dole", levels(vote))) - average(b, vote = factor("Clinton", levels(vote))),
  (average(b, income = income + 1e-4) - average(b, income = income - 1e-4)) / 2e-4,
  (average(b, tv_news = tv_news + 1e-4) - average(b, tv_news = tv_news - 1e-4)) / 2e-4)
jacobian <- numDeriv::jacobian(effects, coef(rich), method.args = list(d = 0.01, r = 2))
expected$effects <- list(estimates = unname(effects(coef(rich))), errors = sqrt(diag(jacobian %*% vcov(rich) %*% t(jacobian))))
expected$nagelkerke <- unname(rms::lrm(base, survey)$stats["R2"])
write_expected(expected, "inference")
