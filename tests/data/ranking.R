# FSelector's scores: Rscript ranking.R writes ranking.json.
library(FSelector)
bundled <- function(name) read.csv(file.path("../../src/deviance/data/bundled", paste0(name, ".csv")), stringsAsFactors = TRUE)
simulated <- read.csv("simulated.csv", stringsAsFactors = TRUE)
gappy <- bundled("vehicle")
for (j in 1:19) gappy[seq(j, nrow(gappy), 7 + j), j] <- NA
tables <- list(iris = bundled("iris"), vehicle = bundled("vehicle"), fgl = bundled("fgl"), simulated = simulated, gappy = gappy,
               soybean = as.data.frame(lapply(bundled("soybean"), factor)))
ranked <- function(data, formula, methods) lapply(methods, function(method) {
  scores <- get(method)(as.formula(formula), tables[[data]])
  list(data = data, formula = formula, method = method, scores = setNames(as.list(scores[[1]]), rownames(scores)))
})
classes <- c("chi.squared", "information.gain", "gain.ratio", "symmetrical.uncertainty")
numbers <- c("linear.correlation", "rank.correlation")
entries <- c(ranked("iris", "Species ~ .", classes), ranked("vehicle", "Class ~ .", classes), ranked("fgl", "type ~ .", classes),
             ranked("gappy", "Class ~ .", classes), ranked("soybean", "Class ~ .", classes[2:3]),
             ranked("simulated", "size ~ x + z + g + site + cost + count", classes[1:2]),
             ranked("simulated", "size ~ x + z + w + cost", numbers), ranked("gappy", "Comp ~ Circ + Elong + Holl.Ra", numbers))
jsonlite::write_json(entries, "ranking.json", auto_unbox = TRUE, digits = NA, na = "null")
