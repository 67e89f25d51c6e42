suppressMessages({library(nlme); library(mmrm)})
exact <- glsControl(tolerance = 1e-10, msTol = 1e-12, maxIter = 500, msMaxIter = 500)
ordered <- d[order(d$patient, d$week), ]
general <- function(...) do.call(gls, list(y ~ x + week, ordered, control = exact, ...))
with_random <- function(...) do.call(lme, list(y ~ x + week, ordered, control = lmeControl(msMaxIter = 500, niterEM = 100, tolerance = 1e-10, msTol = 1e-14), ...))
natural <- function(part) if (length(part)) coef(part, unconstrained = FALSE)

# nlme sets each level's SD against the first that it meets.
level_sds <- function(m) { ratios <- coef(m$modelStruct$varStruct, unconstrained = FALSE, allCoef = TRUE); m$sigma * ratios[sort(names(ratios))] }
gls_case <- function(options, m, ..., bounds = NULL) {
  s <- summary(m)$tTable; variance <- m$modelStruct$varStruct; by_level <- inherits(variance, "varIdent")
  parameters <- list(estimate = c(if (by_level) level_sds(m) else natural(variance), natural(m$modelStruct$corStruct)))
  if (length(bounds)) parameters <- c(parameters, with(as.data.frame(intervals(m)[[bounds]]), list(conf_low = lower, conf_high = upper)))
  case(paste("fit -y y -x x week", options), list(
    summary = c(list(sigma = if (by_level) level_sds(m)[1] else m$sigma, log_likelihood = logLik(m)[1], aic = AIC(m)),
                if (inherits(m, "gls")) list(bic = BIC(m))),
    coefficients = list(estimate = s[, 1], std_error = sqrt(diag(if (inherits(m, "lme")) m$varFix else m$varBeta * if (m$method == "ML") 1 - 3 / m$dims$N else 1))),
    error_parameters = parameters, ...))
}
clock <- "--time week --unit patient"; ar1 <- corAR1(0.4, ~ week | patient); arms <- varIdent(form = ~ 1 | arm)
gls_case(paste("--correlation ar1", clock), general(correlation = ar1), bounds = "corStruct")
gls_case(paste("--correlation ar1 --method ml --weights w", clock), local({
  m <- general(correlation = ar1, weights = varFixed(~ I(1 / w)), method = "ML"); m$modelStruct$varStruct <- NULL
  m$logLik <- logLik(general(correlation = ar1, weights = varFixed(~ I(1 / w)), method = "ML"))[1]; m }))
gls_case("--correlation exchangeable --unit patient", general(correlation = corCompSymm(0.5, ~ 1 | patient)), bounds = "corStruct")
gls_case("--variance arm", general(weights = arms))
gls_case("--variance x", general(weights = varPower(form = ~ x)), bounds = "varStruct")
gls_case("--variance fitted", general(weights = varPower()))
gls_case(paste("--variance arm --correlation ar1", clock), general(weights = arms, correlation = ar1))
gls_case("--variance x --correlation exchangeable --unit patient", general(weights = varPower(form = ~ x), correlation = corCompSymm(0.5, ~ 1 | patient)))
sds <- function(m) list(sd = unlist(lapply(rev(pdMatrix(m$modelStruct$reStruct)), function(g) m$sigma * sqrt(diag(g)))))
m <- with_random(random = ~ week | patient, weights = arms)
gls_case("'(week | patient)' --variance arm", m, variance_components = sds(m))
m <- with_random(random = ~ 1 | site, correlation = corAR1(0.4, ~ week | site / patient), weights = varPower(form = ~ x))
gls_case(paste("--random site --variance x --correlation ar1", clock), m, variance_components = list(sd = m$sigma * sqrt(pdMatrix(m$modelStruct$reStruct)$site[1])))

m <- mmrm(y ~ x + arm * visit + us(visit | patient), d, optimizer = "nlminb", optimizer_control = list(rel.tol = 1e-14, eval.max = 1000))
s <- coef(summary(m)); S <- VarCorr(m); unstructured <- paste("-f 'y ~ x + arm*factor(week)' --correlation unstructured", clock)
# The delta method on mmrm's own parameters: the logs of a Cholesky factor's diagonal, and then its rows over that.
linked <- function(theta) {
  U <- diag(5); U[upper.tri(U)] <- theta[-(1:5)]; S <- crossprod(U %*% diag(exp(theta[1:5])))
  c(log(diag(S)), atanh(cov2cor(S)[lower.tri(S)]))
}
theta <- component(m, "theta_est"); J <- numDeriv::jacobian(linked, theta); errors <- sqrt(rowSums(J %*% component(m, "theta_vcov") * J))
parameters <- c(sqrt(diag(S)), cov2cor(S)[lower.tri(S)]); df <- 2 / errors[1:5]^2
bound <- function(p) c(parameters[1:5] * sqrt(df / qchisq(1 - p, df)), tanh(linked(theta) + qnorm(p) * errors)[-(1:5)])
case(paste("fit", unstructured), list(
  summary = list(log_likelihood = logLik(m)[1], sigma = sqrt(S[1, 1])),
  coefficients = list(estimate = s[, 1], std_error = s[, 2], df = s[, "df"]),
  error_parameters = list(estimate = parameters, conf_low = bound(0.025), conf_high = bound(0.975))))
new_row <- function(m, fitted, X, spread) {
  error <- sqrt(rowSums(X %*% vcov(m) * X))[first]
  list(rows = list(fitted = fitted[first], std_error = error, spread = spread[first]))
}
X <- model.matrix(~ x + arm * visit, d)
case(paste("predict", unstructured, "--"), new_row(m, drop(X %*% coef(m)), X, sqrt(diag(S))[d$visit]))
X <- model.matrix(~ x + week, d)
m <- general(weights = arms, correlation = ar1)
case(paste("predict -y y -x x week --variance arm --correlation ar1", clock, "--"), new_row(m, drop(X %*% coef(m)), X, level_sds(m)[d$arm]))
case(paste("diagnose -y y -x x week --variance arm --correlation ar1", clock), list(rows = list(
  residual = residuals(m)[rownames(d)][first], standardized = setNames(residuals(m, "normalized"), rownames(ordered))[rownames(d)][first])))
m <- general(weights = varPower(form = ~ x))
case("predict -y y -x x week --variance x --", new_row(m, drop(X %*% coef(m)), X, m$sigma * d$x^natural(m$modelStruct$varStruct)))
m <- general(weights = varPower()); xb <- drop(X %*% coef(m))
case("predict -y y -x x week --variance fitted --", new_row(m, xb, X, m$sigma * xb^natural(m$modelStruct$varStruct)))

models <- list(gls(y ~ x, ordered, ar1, method = "ML", control = exact), general(correlation = ar1, method = "ML"))
case(paste("compare -y y -m x -m x week --correlation ar1", clock), list(
  models = list(aic = sapply(models, AIC)), tests = list(lr = diff(2 * sapply(models, logLik)), df1 = 1)))
