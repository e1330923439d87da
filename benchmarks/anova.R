# Rscript anova.R FOLDER FAMILY: mgcv's p-value of each curve, for each table in the folder.
suppressMessages(library(mgcv))
args <- commandArgs(TRUE)
for (path in list.files(args[1], "csv$", full.names = TRUE)) {
  data <- read.csv(path)
  terms <- sprintf("s(%s)", setdiff(names(data), "y"))
  fit <- gam(reformulate(terms, "y"), args[2], data, method = "REML")
  writeLines(format(summary(fit)$s.pv), paste0(path, ".p"))
}
