# The tables and models that the other scripts share, fitted to convergence.
suppressMessages({library(splines); library(VGAM)})
bundled <- "../../src/deviance/data/bundled"
declared <- jsonlite::read_json(file.path(bundled, "levels.json"), simplifyVector = TRUE)
table_named <- function(name) {
  if (name == "simulated") return(read.csv("simulated.csv", stringsAsFactors = TRUE))
  d <- read.csv(file.path(bundled, paste0(name, ".csv")))
  for (v in names(declared[[name]])) d[[v]] <- factor(d[[v]], declared[[name]][[v]]$levels)
  d
}

if (!file.exists("simulated.csv")) {
  set.seed(3)
  n <- 150
  d <- data.frame(x = round(rnorm(n), 3), z = round(runif(n, 1, 4), 3), g = sample(c("a", "b", "c"), n, TRUE, c(.5, .3, .2)),
                  h = sample(c("u", "v"), n, TRUE), w = sample(1:4, n, TRUE), trials = sample(5:20, n, TRUE),
                  years = round(runif(n, 0.5, 3), 2), site = sample(sprintf("s%02d", 1:12), n, TRUE))
  eta <- with(d, 0.3 * x + 0.2 * z + 0.4 * (g == "b") - 0.3 * (h == "v"))
  d$size <- round(exp(1 + eta / 2) + rnorm(n, sd = 0.5), 3)
  d$cost <- round(rgamma(n, 6, 6 / exp(1 + eta / 2)), 3)
  d$count <- rpois(n, d$years * exp(1 + eta / 2))
  d$event <- rbinom(n, 1, plogis(2 * eta - 1.5))
  d$hits <- rbinom(n, d$trials, plogis(eta - 1.3))
  d$kind <- apply(cbind(0, 2 * eta - 1, -d$x) - log(-log(matrix(runif(3 * n), n))), 1, function(u) c("p", "q", "r")[which.max(u)])
  write.csv(d, "simulated.csv", row.names = FALSE, quote = FALSE)
}

spec <- function(fitter, formula, data = "simulated", ...) list(fitter = fitter, formula = formula, data = data, options = list(...))
with_links <- function(formula, family, links, ...) lapply(links, function(link) spec("glm", formula, family = family, link = link, ...))
specs <- c(
  list(spec("lm", "y ~ .", "cement"), spec("lm", "y ~ x1 + x2", "cement"),
       spec("glm", "y ~ x1 + x2 + x3 + x5", "german", family = "binomial"), spec("multinom", "PID ~ .", "pid"),
       spec("lm", "size ~ x + z + g", weights = "w"), spec("lm", "size ~ 0 + x + g"), spec("lm", "log(cost) ~ poly(x, 2) + g * z"),
       spec("lm", "size ~ x + h + offset(z)"), spec("lm", "size ~ ns(x, 3) + site + h"),
       spec("glm", "event ~ x * h + g", family = "binomial", weights = "w"),
       spec("glm", "event ~ 0 + x + z", family = "binomial"),
       spec("glm", "event ~ x + g + offset(z / 3)", family = "binomial"),
       spec("glm", "I(hits / trials) ~ x + g", family = "binomial", weights = "trials"),
       spec("glm", "cbind(hits, trials - hits) ~ x + g", family = "binomial", weights = "w"),
       spec("glm", "cbind(hits, trials - hits) ~ x + z + g", family = "quasibinomial"),
       spec("glm", "count ~ x + z + g + offset(log(years))", family = "poisson"),
       spec("glm", "count ~ x + site", family = "poisson", weights = "w"),
       spec("glm", "count ~ x + z + g", family = "quasipoisson"),
       spec("glm", "cost ~ x + g", family = "gamma", link = "log", weights = "w"),
       spec("glm", "size ~ x + g", family = "gaussian", weights = "w"),
       spec("multinom", "kind ~ x + z + g"), spec("multinom", "kind ~ x + h", weights = "w"),
       spec("multinom", "cbind(hits, count, w) ~ x + g")),
  with_links("event ~ x + z + g", "binomial", c("logit", "probit", "cloglog", "cauchit")),
  with_links("cbind(hits, trials - hits) ~ x + z + g", "binomial", c("logit", "probit", "cloglog", "cauchit", "log", "identity")),
  with_links("count ~ x + z + g", "poisson", c("log", "identity", "sqrt")),
  with_links("cost ~ x + z + g", "gamma", c("inverse", "identity", "log")),
  with_links("size ~ x + z + g", "gaussian", c("identity", "log", "inverse"))
)

fit_spec <- function(s, formula = s$formula) {
  d <- table_named(s$data)
  arguments <- list(as.formula(formula, globalenv()), data = d)
  if (!is.null(s$options$weights)) arguments$weights <- d[[s$options$weights]]
  if (s$fitter == "lm") return(do.call(lm, arguments))
  if (s$fitter == "multinom") return(do.call(vglm, c(arguments, family = multinomial(refLevel = 1), epsilon = 1e-10, criterion = "coefficients", maxit = 100)))
  family <- get(sub("gamma", "Gamma", s$options$family))
  arguments$family <- if (is.null(s$options$link)) family() else family(s$options$link)
  arguments$control <- glm.control(1e-14, 500)
  start <- NULL
  if (!is.null(s$options$link)) {  # glm cannot always find its own
    y <- do.call(glm, arguments[c(1, 2)] |> c(family = family))$y
    start <- c(arguments$family$linkfun(mean(y)), numeric(ncol(model.matrix(arguments[[1]], d)) - 1))
  }
  m <- suppressWarnings(do.call(glm, c(arguments, list(start = start))))
  # glm stops on the deviance and its weights lag a step, so restart it until the coefficients rest too.
  for (i in 1:25) m <- suppressWarnings(do.call(glm, c(arguments, list(start = coef(m)))))
  m
}

# VGAM goes term by term; we go class by class.
by_class <- function(m) order(rep(seq_len(npred(m)), length.out = length(coef(m))))

write_lines <- function(entries, file) {
  lines <- vapply(entries, jsonlite::toJSON, "", digits = I(12), auto_unbox = TRUE, na = "null", null = "null")
  writeLines(c("[", paste(lines, collapse = ",\n"), "]"), file)
}
