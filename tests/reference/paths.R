# Penalty paths, from glmnet. Rscript tests/reference/paths.R
suppressMessages(library(glmnet))
source("tests/reference/common.R")

homes <- public("MASS", "Boston")
X <- as.matrix(homes[setdiff(names(homes), c("rownames", "medv"))])
write_expected(lapply(c("1" = 1, "0.5" = 0.5), function(ratio) {
  fit <- glmnet(X, homes$medv > 22, "binomial", alpha = ratio, lambda = c(0.2, 0.05, 0.01, 0.001), control = list(thresh = 1e-16, maxit = 1e7))
  list(alphas = fit$lambda, coefs = unname(t(as.matrix(coef(fit)))), top = glmnet(X, homes$medv > 22, "binomial", alpha = ratio)$lambda[1])
}), "paths")
