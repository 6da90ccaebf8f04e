# R's intervals, tests and diagnostics for the models in models.R: Rscript inference.R writes inference.json.
source("models.R")
rows <- function(v) unname(head(as.matrix(v), 5))
# Under the links with bounds, R cannot always start its smaller fits.
if_it_fits <- function(table) tryCatch(unname(as.matrix(suppressWarnings(table))), error = function(e) NULL)
tight <- glm.control(1e-14, 500)

# confint interpolates, so solve for each limit, with the coefficient moved into the offset.
profile_limits <- function(m) {
  X <- model.matrix(m)
  base <- if (is.null(m$offset)) 0 else m$offset
  rise <- qnorm(0.975)^2 * summary(m)$dispersion
  V <- vcov(m)
  t(sapply(seq_len(ncol(X)), function(j) sapply(c(-1, 1), function(side) {
    excess <- function(b) {
      start <- (coef(m) + V[, j] / V[j, j] * (b - coef(m)[j]))[-j]
      suppressWarnings(glm.fit(X[, -j, drop = FALSE], m$y, m$prior.weights, start, offset = base + b * X[, j],
                               family = m$family, control = tight))$deviance - m$deviance - rise
    }
    uniroot(excess, sort(coef(m)[j] + side * sqrt(V[j, j]) * c(1, 3)), tol = 1e-12, extendInt = "yes")$root
  })))
}

# Average effects of x and g, and their errors, by numerical differentiation.
average_effects <- function(m, d) {
  terms <- delete.response(terms(m))
  weights <- if (is.null(weights(m))) rep(1, nrow(d)) else weights(m)
  design <- function(d) model.matrix(terms, model.frame(terms, d, xlev = m$xlevels))
  at <- function(level) design(transform(d, g = factor(level, levels(d$g))))
  designs <- c(lapply(c(5e-4, -5e-4), function(step) design(transform(d, x = x + step))), lapply(levels(d$g), at))
  effects <- function(b) {
    mean <- sapply(designs, function(X) weighted.mean(family(m)$linkinv(c(X %*% b) + if (is.null(m$offset)) 0 else m$offset), weights))
    c((mean[1] - mean[2]) / 1e-3, mean[4:5] - mean[3])
  }
  se <- sqrt(diag(vcov(m)))
  J <- numDeriv::jacobian(function(u) effects(coef(m) + u * se), 0 * se, method.args = list(eps = 0.1)) %*% diag(1 / se)
  cbind(effects(coef(m)), sqrt(diag(J %*% vcov(m) %*% t(J))))
}

values <- function(s) {
  m <- fit_spec(s)
  d <- table_named(s$data)
  linear <- s$fitter == "lm"
  test <- if (linear || !s$options$family %in% c("binomial", "poisson")) "F" else "Chisq"
  labels <- labels(terms(m))
  wald <- survey::regTermTest(m, reformulate(tail(labels, 2)))
  predicted <- predict(m, head(d, 5), se.fit = TRUE, type = "response")
  out <- list(
    wald_terms = tail(labels, 2), wald = c(wald$Ftest, wald$df, wald$ddf, wald$p),
    anova = if_it_fits(anova(m, test = test)), drop1 = if_it_fits(drop1(m, test = test)),
    robust = sapply(paste0("HC", 0:3), function(k) unname(sqrt(diag(sandwich::vcovHC(m, k)))), simplify = FALSE),
    predicted = unname(cbind(predicted$fit, predicted$se.fit)),
    influence = rows(cbind(hatvalues(m), rstandard(m), rstudent(m), cooks.distance(m), dffits(m), covratio(m), dfbetas(m))),
    vif = unname(as.matrix(suppressMessages(suppressWarnings(car::vif(m))))[, 1]))
  if (s$data == "simulated") {
    kinds <- paste0("HC", if (linear && is.null(s$options$weights) && !grepl("site", s$formula)) 0:3 else 0:1)
    out$clustered <- sapply(kinds, function(k) unname(sqrt(diag(sandwich::vcovCL(m, d$site, k)))), simplify = FALSE)
    if (all(c("x", "g") %in% all.vars(formula(m)))) out$margins <- unname(average_effects(m, d))
  }
  if (!linear) return(c(out, list(profile = if_it_fits(profile_limits(m)))))
  weights <- if (is.null(weights(m))) 1 else head(weights(m), 5)
  out$intervals <- unname(cbind(predict(m, head(d, 5), interval = "confidence", level = 0.9)[, -1],
                                predict(m, head(d, 5), interval = "prediction", level = 0.9, weights = weights)[, -1]))
  if (is.null(weights(m)) && is.null(m$offset) && attr(terms(m), "intercept")) {
    found <- list(lmtest::bptest(m), shapiro.test(resid(m)), lmtest::dwtest(m, exact = FALSE, alternative = "two.sided"))
    out$checks <- unname(t(sapply(found, function(each) c(each$statistic, each$p.value))))
  }
  out
}
write_lines(lapply(Filter(function(s) s$fitter != "multinom", specs), function(s) c(s, list(values = values(s)))), "inference.json")

firth <- function(s) {
  d <- table_named(s$data)
  control <- logistf::logistf.control(500, lconv = 1e-11, gconv = 1e-11, xconv = 1e-11)
  arguments <- list(as.formula(s$formula), d, control = control, plcontrol = logistf::logistpl.control(5000, lconv = 1e-11, xconv = 1e-11))
  if (!is.null(s$options$weights)) arguments$weights <- d[[s$options$weights]]
  m <- do.call(logistf::logistf, arguments)
  c(s, list(values = list(table = unname(cbind(coef(m), m$ci.lower, m$ci.upper, m$prob)), loglik = unname(m$loglik))))
}
hauck_donner <- function(s) {
  family <- switch(s$options$family, binomial = binomialff(paste0(s$options$link, "link")), poisson = poissonff(), multinomial(refLevel = 1))
  m <- vglm(as.formula(s$formula), family, table_named(s$data), epsilon = 1e-10, maxit = 100)
  c(s, list(values = unname(hdeff(m)[by_class(m)])))
}
steep <- 'I(Species == "virginica") ~ Petal.Length + Sepal.Width'
write_lines(list(
  lapply(list(spec("firth", "y ~ x1 + x2 + x3 + x5", "german"), spec("firth", "event ~ x + g * h", weights = "w"),
              spec("firth", "event ~ z + site + offset(x)"), spec("firth", "I(y > 100) ~ x1 + x2", "cement")), firth),
  lapply(list(spec("glm", steep, "iris", family = "binomial", link = "logit"),
              spec("glm", 'I(Species == "virginica") ~ Sepal.Length', "iris", family = "binomial", link = "probit"),
              spec("glm", "y ~ x1 + x2", "german", family = "binomial", link = "logit"),
              spec("glm", "I(count > 8 | size < 1.9) + 0 ~ x + g", family = "poisson"),
              spec("glm", "Species ~ Sepal.Length", "iris", family = "multinomial"),
              spec("glm", "kind ~ x + g", family = "multinomial")), hauck_donner)
), "firth.json")
