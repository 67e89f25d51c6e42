# Writes fixtures/panels.json: what R gives for absorbed terms, clusters and instruments.
# Run from the project's root: Rscript tests/reference_panels.R   (needs fixest, ivreg, sandwich, lmtest)
suppressMessages({library(fixest); library(ivreg); library(sandwich); library(lmtest)})
setFixest_notes(FALSE); setFixest_estimation(fixef.tol = 1e-11)
d <- read.csv("sample_data/counties.csv")
cases <- list()
case <- function(command, ...) cases[[command]] <<- Filter(length, list(...))
columns <- function(table, df) {
  margin <- qt(0.975, df) * table[, 2]
  list(estimate = table[, 1], std_error = table[, 2], t = table[, 3], p_value = 2 * pt(-abs(table[, 3]), df),
       conf_low = table[, 1] - margin, conf_high = table[, 1] + margin)
}
joint <- function(b, V) drop(b %*% solve(V, b)) / length(b)

absorbed <- function(options, m, df = degrees_freedom(m, "t")) {
  f <- joint(coef(m), vcov(m))
  # fixest's adjusted R squared does not count the connected sets.
  left <- nobs(m) - length(coef(m)) - qr(do.call(cbind, lapply(m$fixef_id, function(id) outer(id, unique(id), "==") + 0)))$rank
  case(paste("fit", options), coefficients = columns(coeftable(m), df), absorbed = list(n_levels = m$fixef_sizes),
       summary = list(n = nobs(m), n_singletons = nrow(d) - nobs(m), r_squared = r2(m, "r2"), adj_r_squared = 1 - (1 - r2(m, "r2")) * (nobs(m) - 1) / left,
                      r_squared_within = r2(m, "wr2"), f = f, f_df2 = df, rss = m$ssr, df_residual = left))
}
two <- sales ~ price + income | county + year
base <- "-y sales -x price income --absorb county year"
absorbed(base, feols(two, d, "iid"))
absorbed(paste(base, "--se hc1 --weights population"), feols(two, d, "hetero", weights = ~population))
absorbed(paste(base, "--cluster county"), feols(two, d, ~county))
absorbed(paste(base, "--cluster state"), feols(two, d, ~state))
absorbed(paste(base, "--cluster state year"), feols(two, d, ~state + year))
absorbed(paste(base, "--cluster state:year"), feols(two, d, ~state^year))
absorbed("-f 'sales ~ price | county + state^year' --cluster state",
         feols(sales ~ price | county + state^year, d, ~state, fixef.rm = "singleton"))
absorbed("-y sales -x price --absorb county year tax --cluster county",
         feols(sales ~ price | county + year + tax, d, ~county, fixef.rm = "singleton"))

m <- feols(sales ~ i(year, treated, ref = 2018) | county + year, d, ~state)
case("fit -y sales -x 'treated:factor(year)' --absorb county year --ref year=2018 --cluster state",
     coefficients = lapply(columns(coeftable(m), 23), c, NA))
effects <- fixef(feols(two, d))
case(paste("fit", base, "--table effects"),
     effects = list(estimate = c(effects$county + effects$year[1], effects$year - effects$year[1])))

three <- sales ~ price + income
case("fit -y sales -x price income --cluster state year treated:population",
     coefficients = columns(coeftable(feols(three, d, ~state + year + treated^population)), 7))
few <- lm(sales ~ price + income + tax + freight, d)
scores <- function(by) crossprod(rowsum(estfun(few), by)); inverse <- summary(few)$cov.unscaled
V <- inverse %*% (scores(d$year) + scores(d$treated) - scores(paste(d$year, d$treated))) %*% inverse * 2 * (nrow(d) - 1) / few$df.residual
e <- eigen(V, symmetric = TRUE); stopifnot(min(e$values) < 0)
case("fit -y sales -x price income tax freight --cluster year treated",
     coefficients = list(std_error = sqrt(diag(e$vectors %*% (pmax(e$values, 0) * t(e$vectors))))))

# Anderson and Rubin's ends are where the test of the instruments, on y - slope * x, has p = 0.05.
instrumented <- function(options, exogenous, instruments, errors = NULL, df = NULL, w = rep(1, nrow(d)), shown = NULL) {
  d$w <- w; given <- function(m) if (is.null(errors)) vcov(m) else errors(m)
  test <- function(left, right, tested) {
    m <- lm(reformulate(c(exogenous, right), left), d, weights = w); at <- names(coef(m)) %in% tested
    f <- joint(coef(m)[at], given(m)[at, at, drop = FALSE]); df2 <- if (is.null(df)) m$df.residual else df
    list(f = f, df1 = sum(at), df2 = df2, p_value = pf(f, sum(at), df2, lower.tail = FALSE), m = m)
  }
  m <- ivreg(as.formula(sprintf("sales ~ %s | price | %s", exogenous, paste(instruments, collapse = "+"))), data = d, weights = w)
  first <- test("price", instruments, instruments); d$v <- resid(first$m)
  partial <- 1 - deviance(first$m) / deviance(lm(reformulate(exogenous, "price"), d, weights = w))
  control <- test("sales", c("price", "v"), "v")
  d$e <- resid(m); spare <- length(instruments) - 1
  sargan <- if (spare) nrow(d) * summary(lm(reformulate(c(exogenous, instruments), "e"), d, weights = w))$r.squared else NA
  gap <- function(slope) test(sprintf("I(sales - %.17g * price)", slope), instruments, instruments)$p_value - 0.05
  ends <- sapply(c(-3, 3), function(far) uniroot(gap, coef(m)["price"] + c(0, far), tol = 1e-12)$root)
  order <- if (is.null(shown)) c("(Intercept)", "income", "price") else shown
  case(paste("fit -y sales -x income", options),
       coefficients = columns(coeftest(m, given(m))[order, ], if (is.null(df)) m$df.residual else df),
       summary = list(sigma = m$sigma, r_squared = summary(m)$r.squared, df_residual = m$df.residual, aic = NA),
       first_stage = c(first[1:4], partial_r_squared = partial),
       instrument_tests = list(statistic = c(control$f, sargan), p_value = c(control$p_value, pchisq(sargan, spare, lower.tail = FALSE))),
       anderson_rubin = list(conf_low = ends[1], conf_high = ends[2]))
}
both <- c("tax", "freight"); iv <- "--iv 'price ~ tax + freight'"; dummies <- "income + county + factor(year)"
instrumented("--iv 'price ~ tax'", "income", "tax")
instrumented(paste(iv, "--weights population"), "income", both, w = d$population)
instrumented(paste(iv, "--se hc3"), "income", both, function(m) vcovHC(m, type = "HC3"))
instrumented(paste(iv, "--se hac --lags 2"), "income", both, function(m) NeweyWest(m, lag = 2, prewhite = FALSE, adjust = TRUE))
instrumented(paste(iv, "--cluster state"), "income", both, function(m) vcovCL(m, cluster = d$state, type = "HC1"), 23)
instrumented(paste(iv, "--absorb county year --se hc1"), dummies, both, function(m) vcovHC(m, type = "HC1"), shown = c("income", "price"))

m <- feols(sales ~ 1 | county + year | price + income ~ tax + freight + I(tax^2), d, ~state)
case("fit -f 'sales ~ 1 | county + year | price + income ~ tax + freight + I(tax^2)' --cluster state",
     coefficients = columns(coeftable(m), 23), first_stage = list(f = sapply(fitstat(m, "ivwald1"), `[[`, "stat")))
m <- ivreg(sales ~ treated | price + price:treated | tax + tax:treated + freight, data = d)
tests <- summary(m)$diagnostics
case("fit -y sales -x treated --iv 'price + price:treated ~ tax + tax:treated + freight'",
     coefficients = columns(coef(summary(m))[c(1, 3, 2, 4), ], m$df.residual), first_stage = list(f = tests[1:2, 3]),
     instrument_tests = list(statistic = tests[3:4, 3], p_value = tests[3:4, 4]))

case("predict absorbed", rows = list(fitted = predict(feols(sales ~ price + income | county + state^year, d), d)[1:20]))
new <- predict(ivreg(sales ~ income | price | tax + freight, data = d), d[1:20, ], interval = "prediction", df = nrow(d) - 3)
case("predict instrumented", rows = list(fitted = new[, 1], pred_low = new[, 2], pred_high = new[, 3]))

json <- function(x) {
  if (is.list(x)) return(paste0("{", paste0('"', names(x), '": ', sapply(x, json), collapse = ", "), "}"))
  paste0("[", paste(ifelse(is.na(x), "null", sprintf("%.13g", as.numeric(x))), collapse = ", "), "]")
}
writeLines(c("{", paste0('"', names(cases), '": ', sapply(cases, json), collapse = ",\n"), "}"), "tests/fixtures/panels.json")
