# caret's confusion tables, pROC's areas and tests, and calibration lines: Rscript metrics.R writes metrics.json.
source("models.R")
suppressMessages({library(caret); library(pROC)})
set.seed(8)
tables <- lapply(c(2, 2, 2, 3, 3, 5), function(k) {
  classes <- letters[1:k]
  actual <- sample(classes, 40 * k, TRUE, 1:k)
  predicted <- ifelse(runif(40 * k) < runif(1), actual, sample(classes, 40 * k, TRUE))
  m <- confusionMatrix(factor(predicted, classes), factor(actual, classes), positive = "b")
  list(actual = paste(actual, collapse = ""), predicted = paste(predicted, collapse = ""), table = unclass(m$table),
       overall = as.list(m$overall), by_class = as.list(as.data.frame(rbind(m$byClass))))
})
d <- table_named("simulated")
curve <- function(score, rows = TRUE) roc(d$event[rows], score[rows], levels = 0:1, direction = "<")
tested <- function(t) list(statistic = t$statistic, p = t$p.value, interval = t$conf.int)
curves <- lapply(c("x", "count", "w"), function(name) {
  r <- curve(d[[name]])
  list(score = name, interval = as.numeric(ci.auc(r, 0.9)), variance = var(r), sensitivity = rev(r$sensitivities),
       specificity = rev(r$specificities), ks = suppressWarnings(ks.test(r$cases, r$controls))$statistic,
       youden = I(rev(coords(r, "best")$sensitivity)), paired = tested(roc.test(r, curve(d$z))),
       unpaired = tested(roc.test(curve(d[[name]], 1:60), curve(d$z, 61:150))))
})
link <- 2 * d$x + d$z - 3
line <- list(joint = coef(glm(d$event ~ link, binomial, epsilon = 1e-14)),
             large = coef(glm(d$event ~ offset(link), binomial, epsilon = 1e-14)))
jsonlite::write_json(list(tables = tables, curves = curves, line = line), "metrics.json", auto_unbox = TRUE, digits = NA, na = "null")
