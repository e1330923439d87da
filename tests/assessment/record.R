# Rscript record.R gbsg2.csv: prints what the tests of hazards and horizons hold from survival 3.7.
# Write the table with gb.datasets.load("gbsg2").to_csv("gbsg2.csv").
library(survival)
options(digits = 10)
d <- read.csv(commandArgs(TRUE)[1])
d$quarter <- ceiling(d$time / 90)
d$entry <- (seq_len(nrow(d)) - 1) %% 5 * d$time / 8
zph <- function(formula, ...) print(cox.zph(coxph(formula, d, ...))$table)
zph(Surv(time, cens) ~ age + pnodes + progrec + horTh + tgrade)
zph(Surv(quarter, cens) ~ age + progrec + strata(menostat))
zph(Surv(quarter, cens) ~ age + progrec + strata(menostat), ties = "breslow")
zph(Surv(entry, time, cens) ~ age + progrec + strata(menostat))
scaled <- cox.zph(coxph(Surv(time, cens) ~ age + progrec, d))
print(colMeans(scaled$y[scaled$time <= 241, ]))

train <- d[c(TRUE, FALSE), ]
test <- d[c(FALSE, TRUE), ]
fit <- coxph(Surv(time, cens) ~ age + pnodes + horTh, train)
print(brier(fit, c(500.5, 1500.5), test)[c("brier", "rsquared")])
risk <- predict(fit, test)
lowest <- test[risk <= quantile(risk, 1 / 3), ]
curve <- survfit(Surv(time, cens) ~ 1, lowest, conf.type = "log-log")
print(1 - unlist(summary(curve, 500.5)[c("surv", "upper", "lower")]))
