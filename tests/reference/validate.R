# Bootstrap optimism, from rms. Rscript tests/reference/validate.R, where rms and jsonlite are installed.
suppressMessages({library(rms); library(jsonlite)})

d <- read.csv("tests/reference/cases.csv")[1:120, ]
set.seed(1)
found <- rms::validate(lrm(y ~ x + z + k + a + b, d, x = TRUE, y = TRUE), B = 2000)
write_json(list(concordance = unname(found["Dxy", c(1, 5)] / 2 + 0.5), slope = unname(found["Slope", c(1, 5)])),
           "tests/reference/validate.json", digits = 8)
