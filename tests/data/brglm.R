# Firth's estimates for several classes: Rscript brglm.R writes brglm.json.
source("models.R")
values <- function(s) {
  m <- brglm2::brmultinom(as.formula(s$formula), table_named(s$data), type = "AS_mean", epsilon = 1e-10, maxit = 5000, slowit = 0.5)
  stopifnot(m$converged)
  c(s, list(values = list(coef = c(t(coef(m))), se = c(t(summary(m)$standard.errors)))))
}
write_lines(lapply(list(spec("firth", "kind ~ x + z + g"), spec("firth", "Species ~ Sepal.Length + Sepal.Width", "iris"),
                        spec("firth", "type ~ scale(Mg) + scale(Al) + scale(Ba) + scale(K)", "fgl")), values), "brglm.json")
