# Rscript record.R, in this folder: writes censoring.json, for test_censoring.py.
# The intervals, limits and entries are made up. They coarsen the real values of gbsg2.
suppressMessages({library(survival); library(jsonlite)})
d <- read.csv("../../data/gbsg2.csv")
k <- seq_len(nrow(d)) - 1
is_coarse <- d$cens == 1 & k %% 4 > 0  # seen only at visits a year apart
d$low <- ifelse(is_coarse, d$time %/% 365 * 365, d$time)
d$high <- ifelse(is_coarse, d$low + 365, ifelse(d$cens == 1, d$time, NA))
visit <- pmin(200 + k %% 7 * 250, ifelse(d$cens == 1, Inf, d$time))  # the only one
is_past <- d$cens == 1 & d$time <= visit
d$before <- ifelse(is_past, NA, visit)
d$after <- ifelse(is_past, visit, NA)
d$entry <- ifelse(k %% 5 * 150 < d$time, k %% 5 * 150, 0)
d$w <- 1 + k %% 3
d$w <- d$w / mean(d$w)

times <- c(Weibull = "weibull", Loglog = "loglogistic", Lognormal = "lognormal")
tight <- survreg.control(maxiter = 200, rel.tolerance = 1e-13)
covariates <- "age + pnodes + horTh"

by_survreg <- function(response, family, scale = "1", weights = NULL) {
  right <- if (scale == "1") covariates else paste0(covariates, " + strata(", scale, ")")
  dist <- if (family == "GaussianLSS") "gaussian" else times[[names(times)[
    tolower(names(times)) == tolower(sub("LSS", "", family))]]]
  data <- transform(d, low = ifelse(low == 0 & dist != "gaussian", NA, low))
  data$used <- if (is.null(weights)) 1 else data[[weights]]
  fit <- survreg(as.formula(paste(response, "~", right)), data, used, dist = dist, control = tight)
  list(response = response, family = family, scale = scale, weights = weights,
       coef = unname(coef(fit)), sigma = I(unname(fit$scale)), loglik = fit$loglik[2],
       se = unname(sqrt(diag(vcov(fit)))[1:4]))
}

# survreg takes no late entry, so R's own densities are maximised.
by_optim <- function(response, family, start, stop) {
  x <- model.matrix(as.formula(paste("~", covariates)), d)
  dist <- if (family == "GaussianLSS") "gaussian" else times[[family]]
  risk <- function(theta) {
    mu <- drop(x %*% theta[1:4])
    sigma <- exp(theta[5])
    log_alive <- function(t) switch(dist,
      weibull = pweibull(t, 1 / sigma, exp(mu), FALSE, TRUE),
      loglogistic = plogis(log(t), mu, sigma, FALSE, TRUE),
      lognormal = plnorm(t, mu, sigma, FALSE, TRUE),
      gaussian = pnorm(t, mu, sigma, FALSE, TRUE))
    log_density <- log(dsurvreg(stop, mu, sigma, dist))
    -sum(ifelse(d$cens == 1, log_density, log_alive(stop)) - log_alive(start))
  }
  first <- survreg(Surv(stop, d$cens) ~ x - 1, dist = dist)
  theta <- c(coef(first), log(first$scale))
  control <- list(parscale = sqrt(diag(vcov(first))), reltol = 1e-16, maxit = 5000)
  for (round in 1:3) theta <- optim(theta, risk, method = "BFGS", control = control)$par
  units <- control$parscale
  hessian <- optimHess(0 * theta, function(step) risk(theta + step * units))
  list(response = response, family = family, scale = "1", weights = NULL,
       coef = unname(theta[1:4]), sigma = I(unname(exp(theta[5]))), loglik = -risk(theta),
       se = unname((sqrt(diag(solve(hessian))) * units)[1:4]))
}

intervals <- 'Surv(low, high, type = "interval2")'
status <- 'Surv(before, after, type = "interval2")'
limit <- 'Surv(pmax(progrec, 10), progrec > 10, type = "left")'
cases <- c(
  lapply(names(times), by_survreg, response = intervals),
  lapply(c("WeibullLSS", "GaussianLSS"), by_survreg, response = intervals, scale = "menostat"),
  list(
    by_survreg(status, "Weibull"),
    by_survreg(limit, "Lognormal", weights = "w"),
    by_survreg(limit, "LogLogLSS", "menostat"),
    by_survreg('Surv(pmax(sqrt(progrec) - 5, -2), progrec > 9, type = "left")', "GaussianLSS"),
    by_survreg("Surv(log(time / 1000), cens)", "GaussianLSS", weights = "w"),
    by_optim("Surv(log(entry + 1) - 7, log(time + 1) - 7, cens)", "GaussianLSS",
             log(d$entry + 1) - 7, log(d$time + 1) - 7)),
  lapply(names(times), by_optim, response = "Surv(entry, time, cens)", start = d$entry, stop = d$time))
lines <- vapply(cases, toJSON, "", auto_unbox = TRUE, digits = I(10), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "censoring.json")
