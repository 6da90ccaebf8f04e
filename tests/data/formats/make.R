# Rscript make.R, in this folder
library(haven)
d <- data.frame(
  y = c(1.5, NA, 3.25, -4), n = c(1L, 2L, NA, 4L), town = c("서울", NA, "None", "007"),
  size = factor(c("small", "large", NA, "small"), c("small", "large")),
  day = as.Date(c("2024-01-31", NA, "1950-02-01", "2024-03-01"))
)
saveRDS(d, "table.rds", compress = "xz")
twice <- function(x) 2 * x
save(d, twice, file = "one.RData")
other <- data.frame(z = scale(1:3), ok = c(TRUE, NA, FALSE), row.names = c("a", "b", "c"))
other$grade <- ordered(c("lo", "hi", "lo"), c("lo", "hi"))
save(d, other, file = "two.RData")
spss <- transform(d, town = replace(town, 2, ""))
spss$y <- labelled_spss(c(1.5, -99, 3.25, -4), c(refused = -99), na_values = -99)
spss$n <- labelled(d$n, c(few = 1L))
spss$size <- labelled_spss(c(2, 5, 9, 2), c(large = 5, small = 2, unknown = 9), na_range = c(8, 9))
write_sav(spss, "table.sav")
saveRDS(transform(spss, town = d$town), "labelled.rds")
write_dta(transform(d, y = replace(y, 2, tagged_na("a"))), "table.dta")
write_xpt(d[-4], "table.xpt")
write_sas(d[-4], "table.sas7bdat")
