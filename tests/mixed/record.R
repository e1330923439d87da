# Rscript record.R, in this folder: writes the tables, and what lme4 and coxme estimate on them.
suppressMessages({library(lme4); library(coxme); library(jsonlite)})
tables <- list(sleepstudy = sleepstudy, epil = MASS::epil, grouseticks = grouseticks, cbpp = cbpp,
               penicillin = Penicillin, pastes = Pastes, rats = survival::rats)
set.seed(1)  # a simulated table: people answer items, and react differently to x
crossed <- expand.grid(person = 1:60, item = 1:15)[sample(900, 700), ]
crossed$x <- round(rnorm(700), 3)
crossed$y <- with(crossed, rbinom(700, 1, plogis(
  rnorm(60)[person] + rnorm(15, 0, 0.7)[item] + (0.8 + rnorm(60, 0, 0.8)[person]) * x)))
tables$crossed <- crossed
for (name in names(tables)) write.csv(tables[[name]], paste0(name, ".csv"), row.names = FALSE, quote = FALSE)

cases <- list(
  c("sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", "Gaussian"),
  c("sleepstudy", "Reaction ~ Days + (1 + Days || Subject)", "Gaussian"),
  c("penicillin", "diameter ~ (1 | plate) + (1 | sample)", "Gaussian"),
  c("pastes", "strength ~ (1 | batch/cask)", "Gaussian"),
  c("epil", "y ~ lbase + trt + lage + V4 + (1 | subject)", "Poisson"),
  c("grouseticks", "TICKS ~ factor(YEAR) + I(cHEIGHT/100) + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)", "Poisson"),
  c("cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", "Binomial"),
  c("crossed", "y ~ x + (1 + x | person) + (1 | item)", "Binomial"),
  c("rats", "Surv(time, status) ~ rx + (1 | litter)", "CoxPH"))
exact <- glmerControl("bobyqa", tolPwrss = 1e-12)
record <- function(case) {
  data <- read.csv(paste0(case[1], ".csv"))
  formula <- as.formula(case[2])
  about <- list(table = case[1], formula = case[2], family = case[3])
  if (case[3] == "CoxPH") {
    fit <- coxme(formula, data)
    return(c(about, list(coef = I(unname(fixef(fit))), sd = I(sqrt(unname(unlist(VarCorr(fit))))))))
  }
  fit <- if (case[3] == "Gaussian") lmer(formula, data, REML = FALSE) else
    glmer(formula, data, tolower(case[3]), control = exact)
  parts <- as.data.frame(VarCorr(fit))
  first <- ranef(fit)[[1]]
  c(about, list(coef = I(unname(fixef(fit))), sd = I(sort(parts$sdcor[is.na(parts$var2)])),
                correlation = I(parts$sdcor[!is.na(parts$var2)]), loglik = as.numeric(logLik(fit)),
                fitted = I(unname(head(predict(fit), 12))),
                errors = I(if (length(fit@cnms) == 1) head(sqrt(attr(first, "postVar")[1, 1, ]), 5) else numeric())))
}
write_json(lapply(cases, record), "expected.json", auto_unbox = TRUE, digits = 6, pretty = TRUE)
