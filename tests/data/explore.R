# R's summaries, princomp, and caret's filters: Rscript explore.R writes explore.json.
source("models.R")
suppressMessages(library(caret))
vehicle <- table_named("vehicle")[1:18]
gappy <- vehicle
for (j in 1:18) gappy[seq(j, nrow(gappy), 7 + j), j] <- NA
# Built without random numbers, so that the tests can build it too.
wide <- as.data.frame(outer(1:40, 1:120, function(i, j) sin(i * (j %% 17 + 1)) + cos(i * sqrt(j)) * (j %% 5 + 1) / 5))
tables <- list(vehicle = vehicle, gappy = gappy, wide = wide, fgl = table_named("fgl")[1:9])
filters <- expand.grid(data = names(tables), cutoff = c(0.3, 0.5, 0.7, 0.9, 0.95), exact = c(TRUE, FALSE), stringsAsFactors = FALSE)
filters$dropped <- Map(function(data, cutoff, exact) {
  I(findCorrelation(cor(tables[[data]], use = "pairwise"), cutoff, names = TRUE, exact = exact))
}, filters$data, filters$cutoff, filters$exact, USE.NAMES = FALSE)
components <- lapply(c(TRUE, FALSE), function(cor) {
  p <- princomp(na.omit(gappy), cor = cor)
  list(sdev = p$sdev, loadings = unclass(p$loadings), scores = unname(predict(p, vehicle[1:3, ])))
})
summaries <- lapply(gappy, function(x) {
  x <- x[!is.na(x)]
  c(length(x), length(unique(x)), mean(x), sd(x), quantile(x, c(0, .05, .1, .25, .5, .75, .9, .95, 1)), mean(dist(x)))
})
variety <- lapply(c(soybean = "soybean", fgl = "fgl"), function(name) as.list(nearZeroVar(table_named(name), saveMetrics = TRUE)))
step <- predict(preProcess(vehicle, "pca"), vehicle)
jsonlite::write_json(list(filters = filters, components = components, summaries = summaries, variety = variety, kept = ncol(step)),
                     "explore.json", auto_unbox = TRUE, digits = I(12))
