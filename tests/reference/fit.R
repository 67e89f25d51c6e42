# Each kind of standard error takes a model to its covariance and degrees of freedom.
classical <- function(m) list(V = vcov(m), df = df.residual(m), clusters = NA, robust = FALSE)
robust <- function(V, df, clusters = NA) list(V = V, df = df, clusters = clusters, robust = TRUE)
hc <- function(kind) function(m) robust(vcovHC(m, paste0("HC", kind)), df.residual(m))
hac <- function(lags) function(m) robust(NeweyWest(m, lag = lags, prewhite = FALSE, adjust = TRUE), df.residual(m))
clustered <- function(by) function(m) {
  by <- by[as.integer(rownames(model.frame(m)))]; count <- length(unique(by))
  robust(vcovCL(m, by, type = "HC1"), count - 1, count)
}

weights_of <- function(m) if (is.null(weights(m))) rep(1, nobs(m)) else weights(m)
response_of <- function(m) model.response(model.frame(m))
labels_of <- function(m) attr(terms(m), "term.labels")
spans_constant <- function(m) max(abs(lm.fit(model.matrix(m), rep(1, nobs(m)))$residuals)) < 1e-9
total_squares <- function(m) {
  y <- response_of(m); w <- weights_of(m)
  sum(w * (y - spans_constant(m) * weighted.mean(y, w))^2)
}
f_test <- function(f, df1, df2) list(f = f, df1 = df1, df2 = df2, p_value = pf(f, df1, df2, lower.tail = FALSE))
wald <- function(m, errors, ...) {
  h <- linearHypothesis(m, ..., vcov. = errors(m)$V)
  f_test(h$F[2], h$Df[2], errors(m)$df)
}

# The test that what some columns add to others is zero. With robust errors car's type 2 tests other restrictions.
added_test <- function(m, errors, added, given) {
  root <- sqrt(weights_of(m)); X <- model.matrix(m) * root
  left <- svd(if (ncol(given)) qr.resid(qr(given * root), added * root) else added * root)
  wald(m, errors, crossprod(left$u[, left$d > 1e-8 * left$d[1], drop = FALSE], X))
}
type_2_test <- function(m, errors, term) {
  parts <- attr(terms(m), "factors") > 0; X <- model.matrix(m); owner <- attr(X, "assign")
  containing <- which(colSums(parts[parts[, term], , drop = FALSE]) == sum(parts[, term]))
  added_test(m, errors, X[, owner == match(term, labels_of(m)), drop = FALSE], X[, !owner %in% containing, drop = FALSE])
}

# The rows that --where leaves out.
excluded <- 0
summary_table <- function(m, errors = classical, method = "ols") {
  n <- nobs(m); centred <- spans_constant(m); l <- logLik(m, REML = method == "reml")
  unexplained <- deviance(m) / total_squares(m)
  overall <- added_test(m, errors, model.matrix(m), matrix(1, n, centred))
  list(n = n, n_dropped = length(m$na.action), n_excluded = excluded, rank = m$rank, df_residual = df.residual(m), rss = deviance(m),
       sigma = if (method == "ml") sqrt(deviance(m) / n) else sigma(m), r_squared = 1 - unexplained,
       adj_r_squared = 1 - unexplained * (n - centred) / df.residual(m), centred = centred,
       f = overall$f, f_df1 = overall$df1, f_df2 = overall$df2, f_p_value = overall$p_value,
       log_likelihood = c(l), aic = AIC(l), bic = BIC(l), n_clusters = errors(m)$clusters, method = method)
}
coefficient_table <- function(m, errors = classical, level = 0.95) {
  e <- errors(m); t <- coeftest(m, e$V, df = e$df); ci <- coefci(m, vcov. = e$V, df = e$df, level = level)
  list(estimate = t[, 1], std_error = t[, 2], t = t[, 3], p_value = t[, 4], conf_low = ci[, 1], conf_high = ci[, 2])
}
factor_table <- function(m, errors) {
  if (!length(m$xlevels)) return(NULL)
  with_factors <- colSums(attr(terms(m), "factors")[names(m$xlevels), , drop = FALSE]) > 0
  stack(lapply(labels_of(m)[with_factors], function(term) type_2_test(m, errors, term)))
}
# `steps` names the coefficients that get a percentage, with the rise in the log response for each unit of them.
percent_table <- function(coefficients, steps) {
  percent <- function(values) 100 * expm1(values[names(steps)] * steps)
  if (length(steps)) with(coefficients, list(
    percent = percent(estimate), percent_low = percent(conf_low), percent_high = percent(conf_high)))
}
hypothesis_row <- function(restrictions, m, errors, level) {
  h <- linearHypothesis(m, restrictions, vcov. = errors(m)$V); test <- wald(m, errors, restrictions)
  gap <- if (test$df1 == 1) attr(h, "value")[1] else NA; error <- if (test$df1 == 1) sqrt(attr(h, "vcov")[1]) else NA
  margin <- qt((1 + level) / 2, errors(m)$df) * error
  c(t = gap / error, test, estimate = gap, std_error = error, conf_low = gap - margin, conf_high = gap + margin)
}
fit_tables <- function(m, errors = classical, level = 0.95, method = "ols", steps = NULL, tests = NULL) {
  coefficients <- coefficient_table(m, errors, level)
  list(summary = summary_table(m, errors, method), coefficients = coefficients, factors = factor_table(m, errors),
       percents = percent_table(coefficients, steps), tests = stack(lapply(tests, hypothesis_row, m, errors, level)))
}
fit <- function(command, m, ...) case(paste("fit", command), fit_tables(m, ...))

# The definitions above are R's own wherever R has one.
m <- lm(y ~ a * group + b, data, weights = w); s <- summary(m); ours <- summary_table(m)
stopifnot(all.equal(with(ours, c(r_squared, adj_r_squared, f)), c(s$r.squared, s$adj.r.squared, s$fstatistic[[1]])),
          all.equal(factor_table(m, classical)$f, Anova(m)[c("group", "a:group"), "F value"]))

fit("data.csv -y y -x a b", lm(y ~ a + b, data))
fit("data.csv -y y --level 0.8", lm(y ~ ., data), level = 0.8)
fit("data.csv -y y -x a b --no-intercept", lm(y ~ 0 + a + b, data))
fit("data.csv -y y -x a b --no-intercept --se hc1 --method ml", lm(y ~ 0 + a + b, data), hc(1), method = "ml")
fit("data.csv -y y -x a group --weights w --method reml", lm(y ~ a + group, data, weights = w), method = "reml")
fit("data.csv -y y -x a --offset b", lm(I(y - b) ~ a, data))
fit("data.csv -f 'y ~ poly(a, 3) + sqrt(b) + I(c / w) + exp(c)'", lm(y ~ poly(a, 3, raw = TRUE) + sqrt(b) + I(c / w) + exp(c), data))
fit("data.csv -f 'y ~ a:b + I(c^2) + sin(a)'", lm(y ~ a:b + I(c^2) + sin(a), data))
fit("data.csv -f 'y ~ (a + b + group)^2 - a:b'", lm(y ~ (a + b + group)^2 - a:b, data))
fit("data.csv -f 'y ~ group/a'", lm(y ~ group / a, data))
fit("data.csv -f 'y ~ a:group + b'", lm(y ~ a:group + b, data))
fit("data.csv -f 'y ~ 0 + a*group + factor(w)'", lm(y ~ 0 + a * group + factor(w), data))
fit("data.csv -f 'y ~ 0 + group:factor(w)'", lm(y ~ 0 + group:factor(w), data))
fit("data.csv -f 'y ~ group*w*a' --factor w --ref w=3", lm(y ~ group * w * a, transform(data, w = relevel(factor(w), "3"))))
fit("penguins.csv -f 'log(mass) ~ flipper + species*sex'", lm(log(mass) ~ flipper + species * sex, penguins), steps = c(flipper = 1))
fit("state_crime.csv -f 'log10(murder) ~ log2(violent) + poverty' --level 0.9 --se hc2",
    lm(log10(murder) ~ log2(violent) + poverty, crime), hc(2), 0.9, steps = log(10) * c(`log2(violent)` = log2(1.01), poverty = 1))
for (kind in 0:3)
  fit(paste0("data.csv -f 'y ~ a*group + b' --weights w --se hc", kind), lm(y ~ a * group + b, data, weights = w), hc(kind))
m <- lm(y ~ a + group, data)
fit("data.csv -y y -x a group --se hac --lags 5", m, hac(5))
fit("data.csv -y y -x a group --se hac --lags 0", m, hac(0))
fit("data.csv -y y -x a group --cluster w", m, clustered(data$w))
fit("penguins.csv -y mass -x bill_depth species --cluster flipper", lm(mass ~ bill_depth + species, penguins), clustered(penguins$flipper))
# The default lag is 4(n/100)^(2/9), rounded down.
fit("longley.csv -y employed -x gnp --se hac", lm(employed ~ gnp, longley), hac(2))
fit("data.csv -y y -x a b --weights w --se hac", lm(y ~ a + b, data, weights = w), hac(4))
fit("penguins.csv -y mass -x flipper --se hac", lm(mass ~ flipper, penguins), hac(5))

m <- lm(y ~ a + b + group, data); tests <- list("a = 2", "b = 1", c("a + 6*b = 0", "groupnorth = groupsouth"))
command <- "data.csv -y y -x a b group --test 'a = 2' --test 'b = 1' --test 'a + 6*b, group[north] = group[south]'"
fit(command, m, tests = tests)
fit(paste(command, "--se hc3"), m, hc(3), tests = tests)
