# Contrasts, from emmeans. Rscript tests/reference/contrasts.R
source("tests/reference/common.R")
suppressMessages(library(emmeans))

fit <- clm(party ~ education * vote + age, data = survey, control = tight)
pick <- function(found) {
  table <- summary(found, infer = TRUE)
  list(estimate = table$estimate, std_error = table$SE, p_value = table$p.value, ci_low = table$asymp.LCL)
}
within <- emmeans(fit, ~ education | vote)
additive <- emmeans(clm(party ~ education + age, data = survey, control = tight), ~ education)
bottles <- clm(rating ~ temp * contact, data = wine, control = tight)
set.seed(1)
write_expected(list(
  tukey = pick(contrast(within, "revpairwise")),
  bonferroni = pick(contrast(within, "revpairwise", adjust = "bonferroni")),
  holm = pick(contrast(within, "revpairwise", adjust = "holm")),
  control = pick(contrast(additive, "trt.vs.ctrl", ref = 3, adjust = "mvt")),
  probability = pick(contrast(emmeans(bottles, ~ temp | rating * contact, mode = "prob"), "revpairwise"))
), "contrasts")
