# Times one family in mboost. families.py writes the folder and reads result.json back.
suppressMessages({library(mboost); library(survival)})
folder <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::read_json(file.path(folder, "job.json"), simplifyVector = TRUE)
data <- read.csv(file.path(folder, "data.csv"), stringsAsFactors = TRUE)
if (job$family == "Multinomial()") {
  data <- c(as.list(data), list(class = factor(head(levels(data$grade), -1))))
} else data$grade <- ordered(data$grade)
invisible(gamboost(dist ~ bbs(speed), cars))  # warm-up

times <- system.time(model <- suppressWarnings(gamboost(
  as.formula(job$formula), data = data, family = eval(str2lang(job$family)),
  control = boost_control(mstop = job$mstop))))
jsonlite::write_json(list(seconds = times[["user.self"]] + times[["sys.self"]], risk = unname(risk(model))),
                     file.path(folder, "result.json"), auto_unbox = TRUE, digits = NA)
