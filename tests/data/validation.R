# R's draws, one-column tests and rms::validate, with the tutorials' own values for the steps and splits.
# Rscript validation.R REFERENCE_FOLDER writes validation.json.
library(jsonlite)
library(rms)
tutorial <- function(file, entry) read_json(file.path(commandArgs(TRUE)[1], "values", file))[[entry]]$values
german <- read.csv("../../src/deviance/data/bundled/german.csv", stringsAsFactors = TRUE)
simulated <- read.csv("simulated.csv", stringsAsFactors = TRUE)

draw <- function(seed, n, size, replace, kind) {
  suppressWarnings(set.seed(seed, sample.kind = kind))
  list(seed = seed, n = n, size = size, replace = replace, kind = kind, first = head(sample(n, size, replace), 40))
}
draws <- list(draw(1, 10, 7, FALSE, "Rejection"), draw(-7, 70000, 35000, FALSE, "Rejection"), draw(2024, 65536, 65536, TRUE, "Rejection"),
              draw(5, 1000, 1000, TRUE, "Rounding"), draw(3, 2e7, 50, FALSE, "Rejection"), draw(0, 33, 30, FALSE, "Rounding"))

p_alone <- function(x, y) {
  if (is.factor(x) && is.factor(y)) suppressWarnings(chisq.test(x, y, correct = FALSE)$p.value)
  else if (is.factor(y)) anova(lm(x ~ y))[1, 5] else anova(lm(y ~ x))[1, 5]
}
offered <- c("x", "z", "g", "h", "years", "site", "trials")
ranked <- lapply(list(size = simulated$size, kind = simulated$kind, event = factor(simulated$event)),
                 function(y) offered[order(sapply(simulated[offered], p_alone, y))])

set.seed(1, sample.kind = "Rejection")
optimism <- validate(lrm(y ~ x1 + x2 + x3 + x5, german, x = TRUE, y = TRUE, eps = 1e-10), B = 20)
set.seed(2)
linear <- validate(ols(x2 ~ x1 + x3 + x5, german, x = TRUE, y = TRUE), B = 20)
rows <- function(table, names) sapply(names, function(name) as.list(table[name, c("index.orig", "optimism", "index.corrected")]), simplify = FALSE)

write_json(list(
  draws = draws, offered = offered, ranked = ranked,
  optimism = rows(optimism, c("Dxy", "B", "Intercept", "Slope")), linear = rows(linear, "R-square"),
  scale = tutorial("prepare.json", "iris_scale"), central = tutorial("prepare.json", "central_imputation"),
  knn = lapply(tutorial("prepare.json", "knn_imputation")$cells, `[`, c("row", "column", "value")),
  folds = lapply(list(Rounding = "cv_folds_rounding", Rejection = "cv_folds_rejection"), function(entry) tutorial("evaluate.json", entry)$subsets$data),
  split = tutorial("multinomial.json", "fgl_split")[c("train", "test")],
  holdout_accuracy = tutorial("multinomial.json", "fgl_repeated_holdout")$accuracy
), "validation.json", auto_unbox = TRUE, digits = NA)
