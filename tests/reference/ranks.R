# Continuous outcomes and splines, from rms. Rscript tests/reference/ranks.R
suppressMessages(library(rms))
source("tests/reference/common.R")

air <- na.omit(airquality[c("Ozone", "Temp", "Wind", "Month")])
new <- data.frame(Temp = c(85, 60, 105), Wind = c(10, 15, 3))
plain <- orm(Ozone ~ Temp + Wind, air, x = TRUE, y = TRUE, eps = 1e-10)
X <- as.matrix(new)
limits <- function(values) list(c(values), c(attr(values, "limits")$lower), c(attr(values, "limits")$upper))
means <- function(fit) limits(Mean(fit)(predict(fit, new), X = X, conf.int = 0.95))
above <- ExProb(plain)(predict(plain, new[1, ]), X = X[1, , drop = FALSE], y = 61, conf.int = 0.95)
spline <- function(formula, rows = air) {
  fit <- orm(formula, rows, x = TRUE, y = TRUE, eps = 1e-10)
  list(loglik = c(logLik(fit)), slopes = unname(tail(coef(fit), -num.intercepts(fit))), scores = unname(diff(predict(fit, new))),
       wald = anova(fit)[2, 1], ratio = 2 * c(logLik(fit) - logLik(update(plain, data = rows))))
}
natural <- clm(ordered(Ozone) ~ splines::ns(Temp, 3) + Wind, data = air, control = tight)
write_expected(list(
  means = means(plain),
  at_least_61 = limits(above),
  rcs = spline(Ozone ~ rcs(Temp, 4) + Wind),
  rcs_few_rows = spline(Ozone ~ rcs(Temp, 4) + Wind, air[1:80, ]),
  tied_ns = clm(ordered(round(medv)) ~ splines::ns(rad, 4), data = public("MASS", "Boston"), control = tight)$logLik,
  ns = list(loglik = natural$logLik, scores = diff(c(
    cbind(predict(splines::ns(air$Temp, 3), new$Temp), new$Wind) %*% natural$beta)))
), "ranks")
