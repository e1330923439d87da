# Records R's value of each line of cases.txt, on a made-up table: Rscript record.R
library(splines)
library(survival)
table <- list(
  x = c(-2.5, -1, 0, 0.15, 0.5, 1, 2.675, 8),
  p = c(0.001, 0.1, 0.25, 0.35, 0.5, 0.65, 0.9, 0.999),
  k = c(3, 1, 2, 2, 1000, 0, 1, 3),
  big = c(1e15 + 2, -3e9, 2147483647, 2147483648, 1e300, 123456789.125, 5400001, 1e-300),
  north = 5400000.5 + c(0, 1, 3, 6, 8, 11, 15, 19),
  b = c(TRUE, FALSE, TRUE, TRUE, FALSE, FALSE, TRUE, FALSE),
  s = c("b", "a", "c", "a", "b", "c", "a", "a"),
  n = c("10", "2", "2.5", "10", "1e3", "-1", "2", "7"),
  g = factor(c("z", "m", "a", "a", "z", "m", "z", "a"), c("z", "unused", "m", "a")),
  o = ordered(c("lo", "hi", "mid", "lo", "hi", "mid", "lo", "lo"), c("lo", "rare", "mid", "hi")),
  d = as.Date("2020-02-27") + c(0, 1, 2, 3, 40, 400, -20000, 7)
)
objects <- list(v = c(6, 3, 9), l = list(a = 2, b = c(4, 5)))

value_of <- function(text) {
  value <- tryCatch(suppressWarnings(eval(str2lang(text), c(table, objects))), error = identity)
  if (inherits(value, "error")) return(list(kind = "error"))
  if (is.factor(value) || is.character(value)) {
    order <- if (is.factor(value)) I(levels(droplevels(value)))
    return(list(kind = "labels", values = I(as.character(value)), levels = order))
  }
  list(kind = "numbers", values = I(sprintf("%.17g", as.numeric(value))))
}

cases <- grep("^(#|$)", readLines("cases.txt"), invert = TRUE, value = TRUE)
lines <- vapply(cases, function(text) {
  jsonlite::toJSON(c(text = text, value_of(text)), auto_unbox = TRUE, null = "null")
}, "")
writeLines(lines, "recorded.jsonl")
