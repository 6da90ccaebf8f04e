# Random term algebra, and the functions with their arguments: Rscript generate.R writes generated.json.
# For each formula it holds model.matrix's names and row count, and each column's sum under uneven weights.
library(splines)
d <- read.csv("data.csv", check.names = FALSE)
d$o <- ordered(d$o, c("lo", "mid", "hi"))
d$ch <- factor(d$ch, c("apple", "Banana", "cherry"))
d$gap <- replace(d$z, seq(3, 120, 11), NA)
set.seed(2)
atoms <- c("x", "z", "a", "b", "g", "o", "l", "factor(k)", "poly(x, 2)", "log(z)", "I(x>0)", "성별", "`my var`")
term <- function(depth) {
  if (depth == 0 || runif(1) < 0.2) return(sample(atoms, 1))
  operator <- sample(c("+", "+", "+", "-", ":", ":", "*", "*", "/", "%in%", "^"), 1)
  if (operator == "^") return(sprintf("(%s + %s)^%d", term(depth - 1), term(depth - 1), sample(2:3, 1)))
  text <- paste(term(depth - 1), operator, term(depth - 1))
  if (runif(1) < 0.6) paste0("(", text, ")") else text
}
random <- replicate(as.integer(Sys.getenv("COUNT", 400)), paste0(
  sample(c("", "", "", "0 + ", "-1 + "), 1), term(sample(1:3, 1)), sample(c("", "", "", "", " - 1", " + 0", " + 1"), 1)))
calls <- c(
  'cut(x, 3)', 'cut(x, c(-Inf, 0, 1.5, Inf))', 'cut(z, 1:4, right = FALSE)', 'cut(k, breaks=c(1,2,4), include.lowest=TRUE)',
  'cut(k, c(1,2,4), include.lowest=T, right=F)', 'cut(나이*100, 4)', 'cut(나이*100, c(0,3000,4500.5,1e5), dig.lab=5)',
  'cut(x, 3, labels=c("lo","mid","hi"))', 'cut(x, 4, labels=FALSE)', 'cut(x, 4, ordered_result=TRUE)', 'cut(x, c(0, 1, 2))',
  'cut(1000+x, 3)', 'cut(k, 3)', 'cut(z/1e6, 3)', 'ns(x, 4)', 'ns(x)', 'ns(x, knots=c(-1,0.5))', 'ns(x, df=4, intercept=TRUE)',
  'ns(x, 3, Boundary.knots=c(-1,1))', 'ns(gap, 2)', 'ns(k, 3)', 'ns(s, df=6)', 'bs(x)', 'bs(x, df=4, degree=1)', 'bs(s, df=9)',
  'bs(x, df=6, intercept=TRUE)', 'bs(x, knots=0, Boundary.knots=c(-1,1))', 'bs(gap, 4)', 'bs(x, deg=2, df=4):g', 'bs(k, df=8)',
  'poly(x, 1)', 'poly(x, 6)', 'poly(x, degree=3)', 'poly(x, z, degree=3, raw=TRUE)', 'poly(x, z, k, degree=2)', 'poly(k, 3)',
  'poly(log(z), 2) + gap', 'poly(x)', 'scale(x, scale=FALSE)', 'scale(x, center=FALSE)', 'scale(x, 1, 2)', 'scale(gap)',
  'scale(cbind(x, z))', 'I(scale(x)^2)', 'scale(x):scale(z)', 'cbind(x, z)', 'cbind(x, z^2)', 'cbind(u=x, v=log(z))', 'cbind(x+1, z^2)',
  'round(x)', 'round(x, 1)', 'round(x, digits=2)', 'round(나이, -1)', 'factor(round(x))', 'factor(round(z, 1))', 'pmin(x, 0)',
  'pmax(x, z, 2)', 'pmax(gap, 2, na.rm=TRUE)', 'pmin(gap, 2)', 'ifelse(x > 0, x, 0)', 'ifelse(l, "yes", "no")', 'ifelse(gap > 2, a, "other")',
  'ifelse(is.na(gap), 0, gap) + is.na(gap)', 'ifelse(x > 0, TRUE, l)', 'ifelse(x > 1, NA, z)', 'log(z, 2)', 'log(z, base=3)', 'log2(z) + log10(k)',
  'log1p(s)', 'exp(-x)', 'abs(x)', 'log(x)', 'sqrt(x)', 'I(k %% 2)', 'I(x %% 0.7)', 'I(s %/% 2)', 'I(-x^2)', 'I(2^-x)', 'I(x*z/k-1)', 'I(1/z)',
  'I(x*1e-3)', 'I(x*100000)', 'I(x+.50)', 'I(k==2L)', 'I(pi*x)', 'I(a=="a1")', "I(a!='a2')", 'I(a %in% c("a1","a3"))', 'I(k %in% 2:3)',
  'I(!l)', 'I(!(x>0))', 'I(!x>0)', 'I(gap>2 | l)', 'I(gap>2 & l)', 'I(o>"lo")', 'I(o<="mid")', 'I((x>0)*z)', 'I(l+1)', 'I(x>=0|z<2&l)',
  'factor(k, levels=c(4,3,2,1))', 'factor(k, labels=c("a","b","c","d"))', 'factor(k, levels=1:3)', 'factor(k, 1:4, c("u","u","v","w"))',
  'factor(k, ordered=TRUE)', 'factor(o)', 'factor(o, ordered=FALSE)', 'factor(l)', 'factor(a, exclude="a2")', 'factor(k, labels="k")',
  'as.factor(s)', 'ordered(k)', 'ordered(s)', 'ordered(a, levels=c("a3","a1","a2"))', 'relevel(factor(a), ref="a2")', 'relevel(factor(k), "3")',
  'relevel(ch, 3)', 'as.numeric(l)', 'as.numeric(o)', 'as.numeric(factor(a))', 'as.numeric(x > 0)', 'factor(k*20L)', 'factor(k/3)',
  '1', '0 + l', '0 + o', 'x + offset(z) + offset(log(k))', 'factor(s)*g', 'factor(s):x + factor(f):poly(z, 2)'
)
more_calls <- c(
  'sin(2*pi*x/3) + cos(2*pi*x/3)', 'asin(sqrt(k/5))', 'floor(x) + ceiling(z)', 'qlogis(k/5) + plogis(x)', 'as.integer(x * 3)',
  'as.integer(o) + unclass(ch)', 'I(x - mean(x)) * I((z - mean(z))/sd(z))', 'I(gap > median(gap, na.rm=TRUE))',
  'I((x - min(x))/(max(x) - min(x)))', 'pmin(x, quantile(x, 0.9))', 'I(l - mean(l))', 'cut(나이, quantile(나이), include.lowest=TRUE)',
  'cut(gap, quantile(gap, 0:3/3, na.rm=TRUE))', 'cut(x, seq(-2, 2, 0.8))', 'cut(z, seq(0, 6, length.out=4))', 'I(k %in% seq(4, 3))',
  'ns(x, knots=quantile(x, c(0.2, 0.6)))', 'splines::bs(x, 4):g + stats::poly(z, 2)', 'interaction(a, g)',
  'interaction(k, l, o, drop=TRUE, sep="_")', 'interaction(gap > 2, a)'
)
entries <- lapply(unique(paste("y ~", c(calls, random, more_calls))), function(f) {
  m <- tryCatch(suppressWarnings(model.matrix(as.formula(f), model.frame(as.formula(f), d, drop.unused.levels = TRUE))),
                error = function(e) message("R refuses ", f))
  if (is.null(m) || ncol(m) > 60 || ncol(m) == 0) return(NULL)
  list(formula = f, rows = nrow(m), names = I(colnames(m)), sums = I(unname(colSums(m * sin(as.integer(rownames(m)))))))
})
lines <- vapply(Filter(Negate(is.null), entries), jsonlite::toJSON, "", digits = I(10), auto_unbox = TRUE)
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "generated.json")
