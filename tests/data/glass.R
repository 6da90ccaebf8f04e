# Separation in the glass data, by linear programming: Rscript glass.R writes glass.json.
fgl <- read.csv("../../src/deviance/data/bundled/fgl.csv")
glass <- data.frame(scale(fgl[1:9]), type = factor(fgl$type, c("WinF", "WinNF", "Veh", "Con", "Tabl", "Head")))
set.seed(123)
train <- sample(214, 149)

cone_lp <- function(A, gain) {
  k <- ncol(A)
  gain <- gain + 1e-10 * sin(seq_len(k))  # keeps the pivots from cycling
  M <- cbind(diag(k), -diag(k), -t(A))
  cost <- rep(1:0, c(2 * k, nrow(A)))
  basis <- seq_len(k) + k * (gain < 0)
  for (pivot in 1:20000) {
    inverse <- solve(M[, basis])
    b <- c(cost[basis] %*% inverse)
    reduced <- cost - c(b %*% M)
    enter <- which.min(reduced)
    if (reduced[enter] > -1e-10) return(b)
    move <- c(inverse %*% M[, enter])
    basis[which.min(ifelse(move > 1e-8, pmax(c(inverse %*% gain), 0) / move, Inf))] <- enter
  }
  stop("the linear programme did not finish")
}
# A has one row per observation and rival class: own linear predictor less the rival's.
# The likelihood never falls along b when A b >= 0; a pair is separated when some such b makes its row positive.
separation <- function(d) {
  X <- model.matrix(type ~ ., d); y <- as.integer(d$type); classes <- levels(d$type); g <- length(classes)
  pairs <- which(outer(y, seq_len(g), "!="), arr.ind = TRUE)
  A <- t(apply(pairs, 1, function(p) kronecker((diag(g)[y[p[1]], ] - diag(g)[p[2], ])[-1], X[p[1], ])))
  apart <- logical(nrow(A))
  repeat {
    found <- !apart & c(A %*% cone_lp(A, colSums(A[!apart, , drop = FALSE]))) > 1e-7
    if (!any(found)) break
    apart <- apart | found
  }
  reach <- function(j, sign) sign * cone_lp(A, sign * diag(ncol(A))[j, ])[j] > 1e-6
  status <- vapply(seq_len(ncol(A)), function(j)
    c("finite", "+Inf", "-Inf", "undetermined")[1 + reach(j, 1) + 2 * reach(j, -1)], "")
  # In the limit separated rivals have probability 0; Newton's method fits what remains.
  s <- svd(A[!apart, ]); V <- s$v[, s$d > 1e-8]; B <- A[!apart, ] %*% V; row <- pairs[!apart, 1]
  theta <- numeric(ncol(V))
  for (iteration in 1:60) {
    odds <- exp(-c(B %*% theta))
    p <- odds / (1 + ave(odds, row, FUN = sum))
    information <- crossprod(B, B * p) - crossprod(rowsum(B * p, row))
    theta <- theta + solve(information, colSums(B * p))
  }
  stopifnot(max(abs(colSums(B * p))) < 1e-9)
  shape <- function(v) matrix(v, g - 1, byrow = TRUE, dimnames = list(classes[-1], colnames(X)))
  finite <- function(v) shape(ifelse(status == "finite", v, NA))
  list(separated = any(apart), complete = all(apart), pairs = nrow(A), separated_pairs = sum(apart),
       separated_by_class_and_rival = unclass(table(factor(classes[y[pairs[apart, 1]]], classes), factor(classes[pairs[apart, 2]], classes))),
       status = shape(status), finite_coefficients = sum(status == "finite"), identified_dimensions = ncol(V),
       limit = list(deviance = 2 * sum(log1p(rowsum(odds, row))), coefficients = finite(V %*% theta),
                    se = finite(sqrt(diag(V %*% solve(information, t(V)))))))
}

flat <- function(s) list(status = c(t(s$status)), deviance = s$limit$deviance, coef = c(t(s$limit$coefficients)), se = c(t(s$limit$se)))
jsonlite::write_json(list(rows = train, train = flat(separation(glass[train, ])), full = flat(separation(glass))),
                     "glass.json", digits = NA, auto_unbox = TRUE, na = "null")
