# Rscript record_distributions.R, in this folder: writes distributions.json, for
# test_recorded_distributions.py. It needs mgcv, gamlss.dist and jsonlite.
suppressMessages({library(mgcv); library(gamlss.dist); library(jsonlite)})

# Densities, distribution functions and quantiles, one point at a time.
on_grid <- function(name, ...) {
  grid <- expand.grid(...)
  one <- function(prefix, x, ...) vapply(seq_len(nrow(grid)), function(i)
    do.call(paste0(prefix, name), c(list(x[i]), grid[i, -1], list(...))), 0)
  cbind(grid, log = one("d", grid$y, log = TRUE), cdf = one("p", grid$y),
        q90 = one("q", rep(0.9, nrow(grid))))
}
tweedie <- expand.grid(y = c(0, 0.01, 2, 40), mu = c(0.5, 30), phi = c(0.02, 1, 25), p = c(1.1, 1.5, 1.9))
tweedie$log <- mapply(function(y, mu, phi, p) ldTweedie(y, mu, p, phi)[1], tweedie$y, tweedie$mu, tweedie$phi, tweedie$p)
points <- list(
  Tweedie = tweedie,
  BetaBinomialLSS = on_grid("BB", y = c(0, 3, 12), mu = c(0.05, 0.6), sigma = c(0.01, 0.4, 5), bd = c(12, 300)),
  ZAGALSS = on_grid("ZAGA", y = c(0, 0.2, 7), mu = c(0.5, 9), sigma = c(0.3, 1.6), nu = c(0.1, 0.8)),
  BCTLSS = on_grid("BCTo", y = c(0.7, 6), mu = 5, sigma = c(0.1, 0.9), nu = c(-2, -0.2, 0, 0.6, 3), tau = c(1.5, 6, 200))
)

# Maximum likelihood on real tables. The amounts are made up: birds, times the age of their stand.
birds <- read.csv("../../data/forest_birds.csv")
birds$amount <- birds$SG5 * birds$AOT
world <- subset(read.csv("../../data/gapminder.csv"), year >= 1997)
by_tw <- function(family) {
  fit <- gam(amount ~ GST + DBH, family = family, data = birds, method = "ML",
             control = list(epsilon = 1e-12, newton = list(conv.tol = 1e-10)))
  list(mu = unname(coef(fit)), dispersion = fit$reml.scale, loglik = -unname(fit$gcv.ubre),
       power = if (is.null(fit$family$getTheta)) 1.4 else fit$family$getTheta(TRUE))
}
# Each parameter is linear in one standardised column, or constant.
by_optim <- function(log_density, start) {
  risk <- function(b) -sum(log_density(b))
  for (method in c("Nelder-Mead", "BFGS", "Nelder-Mead", "BFGS"))
    start <- optim(start, risk, method = method, control = list(reltol = 1e-15, maxit = 20000))$par
  list(coef = start, loglik = -risk(start))
}
x <- drop(scale(birds$DBH))
z <- drop(scale(log(world$gdpPercap)))
n <- birds$SG4 + birds$SG5
fits <- list(
  Tweedie = by_tw(tw()),
  given_power = by_tw(Tweedie(1.4, link = "log")),
  BetaBinomialLSS = by_optim(function(b)
    dBB(birds$SG5, plogis(b[1] + b[2] * x), exp(b[3]), n, log = TRUE)[n > 0], c(0, 0, -1)),
  ZAGALSS = by_optim(function(b)
    dZAGA(birds$amount, exp(b[1] + b[2] * x), exp(b[3] + b[4] * x), plogis(b[5] + b[6] * x), log = TRUE),
    c(5, 0, 0, 0, -2, 0)),
  BCTLSS = by_optim(function(b)
    dBCTo(world$lifeExp, exp(b[1] + b[2] * z), exp(b[3] + b[4] * z), b[5], exp(b[6]), log = TRUE),
    c(4.2, 0.1, -2.5, 0, 2, 2))
)
versions <- sapply(c("mgcv", "gamlss.dist"), function(x) format(packageVersion(x)), simplify = FALSE)
write_json(list(versions = versions, points = points, fits = fits), "distributions.json",
           dataframe = "columns", digits = NA, auto_unbox = TRUE)
