# Analyses of public tables, from emmeans, survey, brglm2 and mice. Rscript tests/reference/public.R
source("tests/reference/common.R")
suppressMessages({library(emmeans); library(survey); library(brglm2); library(mice)})

housing <- transform(public("MASS", "housing"), Sat = ordered(Sat, c("Low", "Medium", "High")))
pairs <- summary(pairs(emmeans(clm(Sat ~ Infl * Cont + Type, data = housing, weights = Freq, control = tight), ~Type), reverse = TRUE))

slopes <- function(fit, count) list(estimate = unname(coef(fit)[1:count]), std_error = unname(SE(fit)[1:count]))
voters <- transform(public("carData", "CES11"), importance = ordered(importance, c("not", "notvery", "somewhat", "very")))
finite <- svydesign(~1, strata = ~province, weights = ~weight, fpc = ~population, data = voters)
grouped <- svydesign(~I(id %% 7), strata = ~province, weights = ~weight, nest = TRUE, data = voters)
of_voters <- function(design) slopes(svyolr(importance ~ gender + urban, design, control = list(reltol = 1e-14)), 2)

strep <- public("medicaldata", "strep_tb")
cars <- glm(am ~ wt + qsec, binomial, public("datasets", "mtcars"), method = brglmFit, type = "AS_mean", epsilon = 1e-10, maxit = 1000)

# Each completion gives the missing values to other donors, by a rule that the test repeats.
people <- transform(public("MASS", "survey"), Exer = ordered(Exer, c("None", "Some", "Freq")))
people$Exer[is.na(people$Exer)] <- "None"
fits <- lapply(1:5, function(m) {
  absent <- is.na(people$Pulse)
  people$Pulse[absent] <- people$Pulse[!absent][seq_len(sum(absent)) + 20 * m]
  clm(Exer ~ Pulse + Age, data = people, control = tight)
})
pooled <- pool.scalar(sapply(fits, function(f) f$beta[1]), sapply(fits, function(f) vcov(f)[3, 3]), nrow(people), 4)

write_expected(list(
  housing = list(contrast = as.character(pairs$contrast), estimate = pairs$estimate, std_error = pairs$SE, p_value = pairs$p.value),
  finite = of_voters(finite),
  subpopulation = of_voters(subset(grouped, abortion == "Yes")),
  strep = unname(wilcox.test(rad_num ~ relevel(arm, "Streptomycin"), strep, exact = FALSE)$statistic) / prod(table(strep$arm)),
  cars = list(estimate = unname(coef(cars)[-1]), std_error = unname(sqrt(diag(vcov(cars)))[-1])),
  pooled = list(estimate = pooled$qbar, std_error = sqrt(pooled$t), df = pooled$df)
), "public")
