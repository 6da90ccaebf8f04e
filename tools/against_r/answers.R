# R's answers to the cases that run.py wrote into a folder: Rscript answers.R FOLDER
suppressMessages(library(splines))
invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))
icuSetCollate(locale = "en_US")
setwd(commandArgs(TRUE)[1])

read_table <- function(case) {
  rows <- read.csv(case$file, colClasses = "character", check.names = FALSE, na.strings = "<gap>", encoding = "UTF-8")
  for (name in names(rows)) {
    type <- case$types[[name]]
    rows[[name]] <- switch(type$kind,
      number = as.numeric(rows[[name]]),
      logical = rows[[name]] == "True",
      date = as.Date(rows[[name]]),
      text = factor(rows[[name]]),
      factor(rows[[name]], unlist(type$levels), ordered = type$kind == "ordered")
    )
  }
  rows
}

# glm stops short of the optimum, and a smaller epsilon would make it overlook aliased columns. So restart it.
to_optimum <- function(..., etastart = NULL) {
  fit <- glm.fit(..., etastart = etastart)
  for (restart in 1:25) {
    before <- fit$linear.predictors
    fit <- glm.fit(..., etastart = before)
    moved <- abs(fit$linear.predictors - before)
    if (max(moved) < 1e-11 * max(abs(before)) || (restart > 7 && max(moved) > 0.5)) break # the second is separation
  }
  fit
}

# With the values in the call, so that step and update can repeat it anywhere.
fitted_by <- function(fitter, case, rows, ...) {
  weights <- if (!is.null(case$weights)) list(weights = as.name(case$weights))
  do.call(fitter, c(list(as.formula(case$formula), data = rows, ...), weights))
}

family_of <- function(case) {
  do.call(if (case$family == "gamma") "Gamma" else case$family, as.list(case$link))
}

tests_in <- function(table) list(df = table$Df, p = table[[ncol(table)]])

EXTRAS <- list(
  confint = function(model, ...) {
    limits <- if (inherits(model, "glm")) confint(profile(model, del = 0.1, maxsteps = 60)) else confint(model)
    list(limits = limits)
  },
  anova = function(model, test, ...) tests_in(subset(anova(model, test = test), !Df %in% 0)),
  drop1 = function(model, test, ...) tests_in(drop1(model, test = test)),
  step = function(model, ...) list(deviance = deviance(step(model, trace = 0))),
  vif = function(model, ...) list(factors = as.matrix(car::vif(model))[, 1]),
  robust = function(model, ...) {
    list(hc0 = sqrt(diag(sandwich::vcovHC(model, "HC0"))), hc3 = sqrt(diag(sandwich::vcovHC(model, "HC3"))))
  },
  cluster = function(model, case, rows, ...) {
    groups <- rows[rownames(model.frame(model)), case$cluster]
    se <- function(type) sqrt(diag(sandwich::vcovCL(model, as.integer(factor(groups)), type)))
    list(default = se(NULL), hc1 = se("HC1"))
  },
  influence = function(model, ...) {
    list(leverage = hatvalues(model), studentised = rstudent(model), cooks_distance = cooks.distance(model))
  },
  interval = function(model, rows, ...) list(se = predict(model, rows, type = "response", se.fit = TRUE)$se.fit)
)

likelihood_answers <- function(model, case, rows) {
  table <- coef(summary(model))[match(names(coef(model)), rownames(coef(summary(model)))), , drop = FALSE]
  test <- if (case$fitter == "glm" && case$family %in% c("binomial", "poisson")) "Chisq" else "F"
  extras <- lapply(EXTRAS[unlist(case$extras)], function(extra) extra(model, case = case, rows = rows, test = test))
  c(
    list(
      names = names(coef(model)), estimate = coef(model), se = table[, 2], p = table[, 4],
      deviance = deviance(model), aic = AIC(model), n = nobs(model),
      predictions = predict(model, rows, type = "response")
    ),
    unlist(extras, recursive = FALSE)
  )
}

FITTERS <- list(
  lm = function(case, rows) likelihood_answers(fitted_by("lm", case, rows), case, rows),
  glm = function(case, rows) {
    model <- fitted_by("glm", case, rows, family = family_of(case), method = "to_optimum")
    # A standard error that keeps growing with the iterations marks a coefficient with no finite estimate.
    early <- fitted_by("glm", case, rows, family = family_of(case))
    growth <- sqrt(diag(vcov(model, dispersion = 1)) / diag(vcov(early, dispersion = 1)))
    c(likelihood_answers(model, case, rows), list(separated = !is.na(growth) & growth > 2))
  },
  multinom = function(case, rows) {
    model <- fitted_by(nnet::multinom, case, rows, trace = FALSE, maxit = 10000, reltol = 1e-16, Hess = TRUE)
    list(
      names = colnames(vcov(model)), estimate = c(t(coef(model))), se = sqrt(diag(vcov(model))),
      deviance = deviance(model), aic = AIC(model), predictions = predict(model, rows, type = "probs")
    )
  },
  firth = function(case, rows) {
    model <- fitted_by(logistf::logistf, case, rows,
      control = logistf::logistf.control(maxit = 1000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10),
      plcontrol = logistf::logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10)
    )
    list(
      names = names(coef(model)), estimate = coef(model), p = model$prob, n = model$n,
      confint.limits = cbind(model$ci.lower, model$ci.upper)
    )
  },
  elastic_net = function(case, rows) {
    frame <- model.frame(as.formula(case$formula), rows, drop.unused.levels = TRUE)
    path <- case$options$penalty * 1.3^(30:0) # from a cold start, glmnet can give up
    model <- glmnet::glmnet(model.matrix(terms(frame), frame)[, -1], model.response(frame), case$family,
      offset = model.offset(frame), alpha = case$options$alpha, lambda = path,
      control = list(thresh = 1e-20, maxit = 1e7)
    )
    list(names = rownames(coef(model)), estimate = coef(model)[, length(path)], n = model$nobs)
  },
  tree = function(case, rows) {
    model <- fitted_by(rpart::rpart, case, rows, xval = 0)
    chances <- predict(model, rows)
    list(pruning = model$cptable, predictions = if (NCOL(chances) == 2) chances[, 2] else chances)
  }
)

for (case in jsonlite::read_json("cases.json")) {
  answers <- tryCatch(
    suppressMessages(suppressWarnings(FITTERS[[case$fitter]](case, read_table(case)))),
    error = function(error) list(error = conditionMessage(error))
  )
  jsonlite::write_json(lapply(answers, unname), paste0(case$file, ".json"), digits = NA, na = "string")
}
