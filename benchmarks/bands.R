# Rscript bands.R FOLDER FAMILY K: mgcv's 95% bands for each table in the folder.
suppressMessages(library(mgcv))
args <- commandArgs(TRUE)
grid <- read.csv(file.path(args[1], "grid"))
for (path in list.files(args[1], "csv$", full.names = TRUE)) {
  data <- read.csv(path)
  terms <- sprintf("s(%s, k = %s)", setdiff(names(data), "y"), args[3])
  fit <- gam(reformulate(terms, "y"), args[2], data, method = "REML")
  found <- predict(fit, grid, type = "terms", se.fit = TRUE)
  half <- qnorm(0.975) * found$se.fit
  write.table(cbind(found$fit - half, found$fit + half), paste0(path, ".ends"),
              row.names = FALSE, col.names = FALSE)
}
