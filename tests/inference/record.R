# Rscript record.R, in this folder: writes two tables, and R's estimates with their errors.
suppressMessages({library(lme4); library(survival); library(jsonlite)})
invisible(Sys.setlocale("LC_COLLATE", "C"))  # for the order of levels
write.csv(MASS::birthwt, "birthwt.csv", row.names = FALSE, quote = FALSE)
write.csv(MASS::Insurance, "insurance.csv", row.names = FALSE, quote = FALSE)
paths <- c(birthwt = "birthwt.csv", insurance = "insurance.csv", gbsg2 = "../../data/gbsg2.csv",
           cbpp = "../mixed/cbpp.csv", epil = "../mixed/epil.csv", sleepstudy = "../mixed/sleepstudy.csv")
tables <- lapply(paths, read.csv)
tight <- glm.control(1e-12)
exact <- glmerControl("bobyqa", tolPwrss = 1e-12)
fits <- list(
  Gaussian = function(f, d) lm(f, d),
  Binomial = function(f, d) glm(f, binomial, d, control = tight),
  Poisson = function(f, d) glm(f, poisson, d, control = tight),
  GammaReg = function(f, d) glm(f, Gamma("log"), d, control = tight),
  CoxPH = function(f, d) coxph(f, d),
  Weibull = function(f, d) survreg(f, d))
cases <- list(
  c("birthwt", "bwt ~ age + lwt + factor(race) + smoke + ht", "Gaussian"),
  c("birthwt", "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui", "Binomial"),
  c("birthwt", "bwt ~ lwt + factor(race) + smoke", "GammaReg"),
  c("insurance", "Claims ~ factor(District) + Group + Age + offset(log(Holders))", "Poisson"),
  c("gbsg2", "Surv(time, cens) ~ horTh + age + tsize + pnodes + progrec + strata(menostat)", "CoxPH"),
  c("gbsg2", "Surv(time, cens) ~ horTh + age + pnodes", "Weibull"),
  c("cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", "Binomial"),
  c("epil", "y ~ lbase + trt + lage + V4 + (1 | subject)", "Poisson"),
  c("sleepstudy", "Reaction ~ Days + (1 + Days | Subject)", "Gaussian"))
record <- function(case) {
  data <- tables[[case[1]]]
  formula <- as.formula(case[2])
  mixed <- grepl("|", case[2], fixed = TRUE)
  fit <- if (!mixed) fits[[case[3]]](formula, data) else if (case[3] == "Gaussian") lmer(formula, data) else
    glmer(formula, data, tolower(case[3]), control = exact)
  estimate <- if (mixed) fixef(fit) else coef(fit)
  parts <- if (mixed) as.data.frame(VarCorr(fit))
  list(table = paths[[case[1]]], formula = case[2], family = case[3], estimate = as.list(estimate),
       se = I(unname(sqrt(diag(as.matrix(vcov(fit))))[seq_along(estimate)])),
       sd = I(if (mixed) parts$sdcor[is.na(parts$var2)] else numeric()))
}

births <- tables$birthwt
logistic <- glm(low ~ lwt + factor(race) + smoke * age, binomial, births, control = tight)
with_smoke <- function(value) model.matrix(terms(logistic), transform(births, smoke = value))
risks <- function(x) plogis(drop(x %*% coef(logistic)))
slope <- function(x) colMeans(x * risks(x) * (1 - risks(x)))
error <- function(g) sqrt(drop(g %*% vcov(logistic) %*% g))
at_30 <- as.numeric(names(coef(logistic)) == "smoke") + 30 * (names(coef(logistic)) == "smoke:age")
contrasts <- list(
  marginal = c(mean(risks(with_smoke(1)) - risks(with_smoke(0))), error(slope(with_smoke(1)) - slope(with_smoke(0)))),
  at_30 = c(sum(at_30 * coef(logistic)), error(at_30)))

f_tests <- drop1(lm(bwt ~ age + lwt + factor(race) + smoke + ht, births), test = "F")[["Pr(>F)"]][-1]
cox <- coxph(Surv(time, cens) ~ horTh + pnodes, tables$gbsg2)
curves <- summary(survfit(cox, head(tables$gbsg2, 3), conf.type = "log-log"), times = c(365, 1825))
write_json(list(models = lapply(cases, record), contrasts = contrasts, f_tests = f_tests,
                curves = unclass(curves)[c("surv", "lower", "upper")]),
           "expected.json", auto_unbox = TRUE, digits = I(8))
