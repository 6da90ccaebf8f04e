# R's step, regsubsets and glmnet: Rscript selection.R writes selection.json.
source("models.R")
library(nnet)
path <- function(s, scope, direction, criterion) {
  d <- table_named(s$data)
  m <- if (s$fitter == "multinom") do.call(multinom, list(as.formula(s$formula), d, trace = FALSE, reltol = 1e-14, maxit = 1000)) else
    if (s$fitter == "lm") fit_spec(s) else  # at its usual tolerance, glm still notices aliased columns
      do.call(glm, list(as.formula(s$formula), do.call(s$options$family, as.list(s$options$link)), d, maxit = 100))
  range <- if (length(scope) == 2) list(lower = as.formula(scope[1]), upper = as.formula(scope[2])) else if (length(scope)) as.formula(scope)
  arguments <- list(m, direction = direction, k = if (criterion == "bic") log(nrow(d)) else 2, trace = 0)
  capture.output(chosen <- do.call(step, c(arguments, if (length(scope)) list(scope = range))))
  c(s, list(scope = scope, direction = direction, criterion = criterion, terms = I(labels(terms(chosen))),
            values = I(chosen$anova$AIC), deviance = deviance(chosen)))
}
set.seed(4)
pool <- c("x", "z", "g", "h", "years", "site", "poly(trials, 2)")
# nnet's add1 and drop1 ignore k, so its searches go by AIC.
random_search <- function(i) {
  kind <- sample(5, 1, prob = c(3, 3, 2, 1, 1))
  used <- sample(pool[if (kind == 5) 1:5 else 1:7], 4)
  upper <- paste(used[1], "*", used[2], "+", used[3], sample(c("+", "*"), 1), used[4])
  start <- sample(c("1", used[1], paste(used, collapse = " + "), upper), 1)
  formula <- paste(c("size", "event", "count", "cbind(hits, trials - hits)", "kind")[kind], "~", start, if (kind == 3) "+ offset(log(years))")
  s <- switch(kind, spec("lm", formula, weights = if (i %% 2) "w"), spec("glm", formula, family = "binomial"),
              spec("glm", formula, family = "poisson"), spec("glm", formula, family = "binomial", link = "probit"), spec("multinom", formula))
  scope <- c(if (start != "1" && i %% 3 == 0) paste("~", used[1]), paste("~", upper))
  suppressWarnings(path(s, scope, sample(c("both", "both", "forward", "backward"), 1), sample(c("aic", if (kind == 5) "aic" else "bic"), 1)))
}
steps <- c(list(path(spec("lm", "y ~ 1", "cement"), "~ x1 + x2 + x3 + x4", "both", "bic"),
                path(spec("lm", "y ~ .", "cement"), NULL, "backward", "aic"),
                path(spec("glm", "y ~ .", "german", family = "binomial"), NULL, "both", "aic"),
                path(spec("glm", "size ~ x + z + years + h", family = "gaussian"), NULL, "backward", "aic"),
                path(spec("lm", "size ~ x + z + I(x + z) + I(0 * x) + years"), NULL, "both", "aic"),
                path(spec("lm", "size ~ 0 + g + h + x + years"), NULL, "backward", "aic")),
           lapply(seq_len(as.integer(Sys.getenv("COUNT", 50))), random_search))

found <- summary(leaps::regsubsets(y ~ ., table_named("cement"), nbest = 6))
subsets <- list(terms = apply(found$which[, -1], 1, function(w) I(names(which(w))), simplify = FALSE) |> unname(),
                values = cbind(found$rss, found$rsq, found$adjr2, found$cp, found$bic))

net <- function(formula, family, alpha, rows = 150, weights = NULL, factors = NULL) {
  d <- table_named("simulated")[seq_len(rows), ]
  frame <- model.frame(as.formula(formula), d, drop.unused.levels = TRUE)
  X <- model.matrix(terms(frame), frame)
  intercept <- colnames(X)[1] == "(Intercept)"
  if (intercept) X <- X[, -1]
  arguments <- list(X, model.response(frame), family = family, alpha = alpha, intercept = intercept, offset = model.offset(frame),
                    weights = if (!is.null(weights)) d[[weights]], control = list(thresh = 1e-20, maxit = 1e7))
  if (!is.null(factors)) arguments$penalty.factor <- c(factors, rep(1, ncol(X) - length(factors)))
  cv <- suppressWarnings(do.call(glmnet::cv.glmnet, c(arguments, list(foldid = rep_len(1:5, rows)))))
  at <- cv$lambda[min(if (alpha == 0) 70 else 20, length(cv$lambda))]
  b <- coef(cv$glmnet.fit, s = at)
  b <- if (is.list(b)) unlist(lapply(b, as.vector)) else as.vector(b)
  list(formula = formula, rows = rows, options = list(family = family, alpha = alpha, weights = weights, penalty_factor = arguments$penalty.factor),
       lambda = range(cv$lambda), length = length(cv$lambda), at = at, coef = unname(if (intercept) b else b[-1]),
       cv = cbind(cv$cvm, cv$cvsd, cv$glmnet.fit$dev.ratio)[seq(5, length(cv$lambda), 10), ], chosen = c(cv$lambda.min, cv$lambda.1se))
}
tall <- "~ x + z + g + h + years + site"
wide <- "~ (x + z + years + trials + w + cost + hits + g + h)^2"
# On the wide multinomial lasso, glmnet does not reach its tolerance.
nets <- c(
  unlist(lapply(c(1, 0.4, 0), function(alpha) list(
    net(paste("size", tall), "gaussian", alpha), net(paste("event", tall), "binomial", alpha),
    net(paste("count", tall, "+ offset(log(years))"), "poisson", alpha), net(paste("kind", tall), "multinomial", alpha),
    net(paste("size", wide), "gaussian", alpha, 40), net(paste("event", wide), "binomial", alpha, 40),
    if (alpha < 1) net(paste("kind", wide), "multinomial", alpha, 45))), recursive = FALSE),
  list(net(paste("size", tall, "+ offset(z)"), "gaussian", 0.5, weights = "w", factors = c(0, 3)),
       net(paste("event", tall), "binomial", 0.8, weights = "w", factors = c(0, 0.5)),
       net("size ~ 0 + x + z + years + trials", "gaussian", 0.5)))
write_lines(list(steps, subsets, Filter(length, nets)), "selection.json")
