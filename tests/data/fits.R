# R's estimates, statistics and residuals for each model in models.R: Rscript fits.R writes fits.json.
source("models.R")
first <- function(v) unname(head(v, 8))
values <- function(s) {
  m <- fit_spec(s)
  if (s$fitter == "multinom") {
    table <- coef(summary(m))[by_class(m), ]
    return(list(table = unname(table), deviance = deviance(m), df_residual = df.residual(m),
                null_deviance = deviance(fit_spec(s, sub("~.*", "~ 1", s$formula))), fitted = first(fitted(m))))
  }
  found <- summary(m)
  common <- list(names = names(coef(m)), table = unname(coef(found)), vcov = unname(vcov(m)), deviance = deviance(m),
                 df_residual = df.residual(m), loglik = c(logLik(m)), aic = AIC(m), bic = BIC(m), fitted = first(fitted(m)),
                 residuals = sapply(c("deviance", "pearson", "response", "working"), function(t) first(residuals(m, t)), simplify = FALSE))
  if (s$fitter == "glm") {
    return(c(common, list(null_deviance = m$null.deviance, dispersion = found$dispersion, link = first(predict(m)),
                          wald = unname(confint.default(m)))))
  }
  c(common, list(sigma = found$sigma, r_squared = found$r.squared, adj_r_squared = found$adj.r.squared,
                 f_statistic = found$fstatistic[[1]], wald = unname(confint(m))))
}
write_lines(lapply(specs, function(s) c(s, list(values = values(s)))), "fits.json")
