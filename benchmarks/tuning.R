# Rscript tuning.R FOLDER FAMILY METHOD FORMULA: fits train.csv, and writes the link's values for
# test.csv. It prints the processor's seconds, and the number of smooths with over half a df.
suppressMessages({library(mgcv); library(splines)})
args <- commandArgs(TRUE)
read <- function(name) read.csv(file.path(args[1], name), stringsAsFactors = TRUE)
train <- read("train.csv")
test <- read("test.csv")
formula <- as.formula(args[4])
if (args[3] == "glmer") invisible(loadNamespace("lme4"))
time <- system.time(fit <- switch(args[3],
  gam = gam(formula, args[2], train, method = "REML", select = TRUE),
  bam = bam(formula, args[2], train, discrete = TRUE, select = TRUE),
  glmer = suppressWarnings(lme4::glmer(formula, train, args[2]))))
write(predict(fit, test), file.path(args[1], "predicted"), 1)
df <- if (args[3] == "glmer") NA else sapply(fit$smooth, function(s) sum(fit$edf[s$first.para:s$last.para]))
cat(time[["user.self"]] + time[["sys.self"]], sum(df > 0.5, na.rm = TRUE))
