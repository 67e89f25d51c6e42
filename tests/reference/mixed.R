tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-11, maxfun = 1e5))
fitted_by <- function(formula, ...) do.call(lmer, list(as.formula(formula), d, control = tight, ...))
joint <- function(m, L) with(contestMD(m, L), list(f = `F value`, df1 = NumDF, df2 = DenDF, p_value = `Pr(>F)`))

# `groupings` are lme4's names for the random terms, in the order of the formula.
fit_tables <- function(m, groupings, level = 0.95) {
  s <- coef(summary(m)); margin <- qt((1 + level) / 2, s[, "df"]) * s[, 2]; G <- VarCorr(m)[groupings]; w <- weights(m)
  Z <- setNames(getME(m, "mmList"), names(VarCorr(m)))[groupings]
  parts <- mapply(function(z, g) mean(w * rowSums(z %*% g * z)), Z, G); unexplained <- sum(parts) + sigma(m)^2
  xb <- drop(getME(m, "X") %*% fixef(m)); fixed <- sum(w * (xb - weighted.mean(xb, w))^2) / (nobs(m) - 1)
  variances <- unlist(lapply(G, diag)); slopes <- joint(m, diag(nrow(s))[-1, , drop = FALSE])
  list(
    summary = list(n = nobs(m), rank = nrow(s), sigma = sigma(m), log_likelihood = logLik(m)[1], aic = AIC(m), bic = BIC(m),
                   singular = isSingular(m), f = slopes$f, f_df1 = slopes$df1, f_df2 = slopes$df2, f_p_value = slopes$p_value,
                   r_squared_marginal = fixed / (fixed + unexplained), r_squared_conditional = 1 - sigma(m)^2 / (fixed + unexplained)),
    coefficients = list(estimate = s[, 1], std_error = s[, 2], df = s[, "df"], t = s[, 4], p_value = s[, 5],
                        conf_low = s[, 1] - margin, conf_high = s[, 1] + margin),
    variance_components = list(variance = variances, sd = sqrt(variances)),
    correlations = Filter(length, list(correlation = unlist(lapply(G, function(g) cov2cor(g)[lower.tri(g)])))),
    shares = if (all(lengths(G) == 1)) parts / unexplained)
}
fit_case <- function(options, m, groupings, ..., level = 0.95) {
  tables <- fit_tables(m, groupings, level)
  if (!grepl("||", options, fixed = TRUE)) tables$variance_components$share <- tables$shares
  tables$shares <- NULL
  case(paste("fit", options), c(tables, list(...)))
}
with_formula <- function(formula, groupings) fit_case(sprintf("-f '%s'", formula), fitted_by(formula), groupings)

with_formula("y ~ x + arm*week + (week | patient)", "patient")
with_formula("y ~ x + (week || patient)", c("patient", "patient.1"))
with_formula("y ~ x + week + (1 | site/patient)", c("site", "patient:site"))
with_formula("y ~ x + (1 | rater) + (1 | site) + (1 | patient)", c("rater", "site", "patient"))
with_formula("y ~ x + week + (0 + phase | patient)", "patient")
everything <- "y ~ x + week + (week | patient) + (1 | site) + (1 | rater) + offset(base)"
m <- fitted_by(everything, weights = d$w, REML = FALSE)
fit_case(sprintf("-f '%s' --weights w --method ml --level 0.9", everything), m, c("patient", "site", "rater"), level = 0.9)
m <- fitted_by("y ~ x + arm + (1 | patient)")
fit_case("-y y -x x arm --random patient --test 'x = 0, 8*arm[b] = arm[c]'", m, "patient",
         tests = joint(m, rbind(c(0, 1, 0, 0), c(0, 0, 8, -1))), factors = joint(m, diag(4)[3:4, ]))

for (formula in c("y ~ arm*phase + x + (1 | patient)", "y ~ arm*week + (week | patient)")) {
  m <- fitted_by(formula)
  for (type in 1:3) case(sprintf("anova -f '%s' --type %d", formula, type), list(
    terms = with(anova(m, type = type), list(f = `F value`, df = NumDF, df2 = DenDF, p_value = `Pr(>F)`))))
}
means <- suppressMessages(emmeans(fitted_by("y ~ arm + phase + x + (1 | patient)"), "arm"))
differences <- summary(pairs(means, reverse = TRUE))
case("anova -f 'y ~ arm + phase + x + (1 | patient)' --means arm", list(
  means = with(summary(means), list(estimate = emmean, std_error = SE, df = df, conf_low = lower.CL)),
  pairs = with(differences, list(estimate = estimate, std_error = SE, df = df, p_value = p.value))))

ladder <- c("y ~ x", "y ~ x + (1 | patient)", "y ~ x + week + (1 | patient)", "y ~ x + week + (week | patient)",
            "y ~ x + week + (week | patient) + (1 | site) + (1 | rater)")
models <- c(list(lm(ladder[1], d)), lapply(ladder[-1], fitted_by, REML = FALSE))
lr <- diff(2 * sapply(models, logLik)); df <- diff(sapply(models, function(m) attr(logLik(m), "df")))
tail <- function(df) pchisq(lr, df, lower.tail = FALSE)
case(paste("compare", paste0("-f '", ladder, "'", collapse = " ")), list(
  models = list(log_likelihood = sapply(models, logLik), aic = sapply(models, AIC), bic = sapply(models, BIC)),
  tests = list(lr = lr, df1 = df, lr_p_value = ifelse(c(TRUE, FALSE, TRUE, FALSE), (tail(df) + tail(df - 1)) / 2, tail(df)),
               lr_reference = c("mixture", "chi_square", "mixture", "conservative"))))

m <- fitted_by(everything, weights = d$w); options <- sprintf("-f '%s' --weights w", everything)
modes <- ranef(m)[c("patient", "site", "rater")]
case(paste("fit", options, "--table random_effects"), list(random_effects = list(
  level = unlist(lapply(modes, function(u) rep(rownames(u), each = ncol(u)))), estimate = unlist(lapply(modes, t)),
  std_error = unlist(lapply(modes, function(u) sqrt(apply(attr(u, "postVar"), 3, function(v) diag(as.matrix(v)))))))))

# Henderson's equations, written out: the errors of predictions, and what a row does to b at these variances.
X <- getME(m, "X"); ZL <- as.matrix(getME(m, "Z") %*% getME(m, "Lambda")); both <- cbind(X, ZL); first <- 1:12
inverse <- function(w) solve(crossprod(both * sqrt(w)) + diag(rep(0:1, c(ncol(X), ncol(ZL)))))
b <- function(w) (inverse(w) %*% crossprod(both, w * (d$y - d$base)))[seq_len(ncol(X))]
cook <- sapply(first, function(row) { shift <- b(d$w) - b(replace(d$w, row, 0)); sum(shift * solve(as.matrix(vcov(m)), shift)) / ncol(X) })
case(paste("diagnose", options), list(rows = list(
  fitted = fitted(m)[first], residual = residuals(m)[first], leverage = hatvalues(m)[first],
  studentized_internal = (residuals(m, "pearson") / sigma(m) / sqrt(1 - hatvalues(m)))[first], cooks_distance = cook)))

t <- qt(0.975, sapply(first, function(row) contest1D(m, X[row, ])$df))
prediction <- function(fitted, variance, more) {
  error <- sqrt(variance[first]); wide <- sqrt(error^2 + (more + sigma(m)^2 / d$w)[first]); fitted <- fitted[first]
  list(rows = list(fitted = fitted, std_error = error, conf_low = fitted - t * error, pred_high = fitted + t * wide))
}
case(paste("predict", options, "-- --weights w"), prediction(fitted(m), sigma(m)^2 * rowSums(both %*% inverse(d$w) * both), 0))
case(paste("predict", options, "-- --weights w --population"),
     prediction(predict(m, re.form = NA), rowSums(X %*% as.matrix(vcov(m)) * X), sigma(m)^2 * rowSums(ZL^2)))
