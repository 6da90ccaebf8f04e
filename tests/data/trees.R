# Writes trees.json. From this folder, with jsonlite, rpart and ranger:
#   python ../tree_tables.py tables.json && Rscript trees.R tables.json
library(rpart)

as_table <- function(columns) data.frame(lapply(columns, function(column) {
  if (is.null(column$codes)) return(as.numeric(column$values))
  factor(column$codes, seq_along(column$levels), column$levels, ordered = column$ordered)
}), check.names = FALSE)

figures <- function(m) {
  f <- m$frame; inner <- f[f$var != "<leaf>", ]; s <- m$splits
  side <- function(way) vapply(seq_len(nrow(s)), function(i) {
    if (abs(s[i, "ncat"]) == 1) return(if (s[i, "ncat"] == way - 2) "<" else ">=")
    levels <- attr(m, "xlevels")[[rownames(s)[i]]]
    paste(levels[m$csplit[s[i, "index"], seq_along(levels)] == way], collapse = ",")
  }, "")
  roles <- unlist(Map(function(a, b) rep(c("primary", "competitor", "surrogate"), c(1, a, b)), inner$ncompete, inner$nsurrogate))
  counted <- roles != "surrogate"
  list(nodes = list(node = as.integer(rownames(f)), n = f$n, weight = f$wt, loss = f$dev),
       splits = list(node = rep(as.integer(rownames(inner)), 1 + inner$ncompete + inner$nsurrogate), role = roles,
                     variable = rownames(s), count = s[, "count"], improve = s[, "improve"], adj = s[, "adj"],
                     cut = ifelse(abs(s[, "ncat"]) == 1, s[, "index"], NA), left = side(1), right = side(3)),
       cptable = unname(m$cptable), importance = as.list(m$variable.importance),
       caret = as.list(tapply(s[counted, "improve"], rownames(s)[counted], sum)))
}

tree <- function(case) {
  d <- as_table(case$table); w <- case$weights; options <- case$options
  control <- do.call(rpart.control, c(options[names(options) != "split"], list(xval = rep_len(1:10, nrow(d)))))
  split <- if (is.null(options$split)) "gini" else "information"
  m <- if (is.factor(d$y)) rpart(y ~ ., d, weights = w, control = control, parms = list(split = split))
       else rpart(y ~ ., d, weights = w, control = control)
  cp <- mean(m$cptable[2:3, "CP"]); small <- prune(m, cp)
  last <- function(m) { p <- as.matrix(predict(m, as_table(case$new))); unname(p[, ncol(p)]) }
  c(figures(m), list(predicted = last(m), pruned = list(cp = cp, node = as.integer(rownames(small$frame)),
    cptable = unname(small$cptable), importance = as.list(small$variable.importance))))
}

# The error on every third row of forests grown on the others: the mean over seeds, for each way with factors.
forest <- function(case) {
  d <- as_table(case$table); held <- seq_len(nrow(d)) %% 3 == 0
  as.list(sapply(c("ignore", "order"), function(factors) mean(sapply(1:5, function(seed) {
    m <- ranger::ranger(x = d[!held, -1], y = d$y[!held], case.weights = case$weights[!held], seed = seed,
                        respect.unordered.factors = factors, num.threads = 1)
    p <- predict(m, d[held, -1], num.threads = 1)$predictions
    if (is.factor(d$y)) mean(p != d$y[held]) else mean((p - d$y[held])^2)
  }))))
}

cancer <- read.csv("../../src/deviance/data/bundled/breast_cancer.csv", colClasses = "character")
declared <- jsonlite::fromJSON("../../src/deviance/data/bundled/levels.json")$breast_cancer
cancer[] <- Map(function(x, f) if (is.null(f)) factor(x) else factor(x, f$levels, ordered = f$ordered), cancer, declared[names(cancer)])
folds <- rep_len(1:10, 699)
set.seed(123); seeded <- rpart(Class ~ ., cancer[-1])

cases <- jsonlite::fromJSON(commandArgs(TRUE)[1])
jsonlite::write_json(list(
  with_id = figures(rpart(Class ~ ., cancer, xval = folds)), without_id = figures(rpart(Class ~ ., cancer[-1], xval = folds)),
  seeded = unname(seeded$cptable), trees = lapply(cases, tree), forests = lapply(cases, forest)
), "trees.json", digits = I(11), auto_unbox = TRUE, na = "null")
