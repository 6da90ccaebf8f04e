# nnet's held-out predictions at three decays, for tests/network_peers.py: Rscript network.R IN.csv OUT.csv
files <- commandArgs(trailingOnly = TRUE)
d <- read.csv(files[1], stringsAsFactors = TRUE)
fold <- d$fold
d$fold <- NULL
numeric <- is.numeric(d$y)
set.seed(1)
predicted <- sapply(c(0, 0.01, 0.1), function(decay) {
  out <- rep(NA, nrow(d))
  for (k in unique(fold)) {
    m <- suppressWarnings(nnet::nnet(y ~ ., d[fold != k, ], size = 8, decay = decay, linout = numeric,
                                     maxit = 200, MaxNWts = 5000, trace = FALSE))
    out[fold == k] <- predict(m, d[fold == k, ], type = if (numeric) "raw" else "class")
  }
  out
})
write.csv(predicted, files[2], row.names = FALSE)
