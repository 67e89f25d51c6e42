# The tests of docs/statistics.md by refitting, and the rules of docs/diagnostics.md.
# A check gives its tests, its verdict, and the figures and names that its sentence must hold, in order.
grade <- function(p, matters) ifelse(!matters | p >= 0.025, "pass", ifelse(p < 0.006, "fail", "warn"))
test_row <- function(test, term, statistic, p_value, size = NA)
  list(test = test, term = term, statistic = unname(statistic), p_value = unname(p_value), size = size)
chi2_row <- function(test, term, statistic, df, size = NA) test_row(test, term, statistic, pchisq(statistic, df, lower.tail = FALSE), size)
worst_of <- function(tests, least_size) {
  p <- pmin(tests$p_value * length(tests$p_value), 1); grades <- grade(p, abs(tests$size) >= least_size)
  at <- order(match(grades, c("fail", "warn", "pass")), p)[1]
  list(at = at, p = p[at], verdict = grades[at])
}
refit <- function(m, added = NULL, rows = TRUE) {
  X <- cbind(model.matrix(m), added)[rows, , drop = FALSE]; y <- response_of(m)[rows]
  lm(y ~ 0 + X, weights = weights_of(m)[rows])
}
line_of <- function(m, row) as.integer(rownames(model.frame(m)))[row] + 1
deletion_p <- function(m) 2 * pt(-abs(rstudent(m)), df.residual(m) - 1)
outlying <- function(m) nobs(m) * deletion_p(m) < 0.025
slopes_of <- function(m) names(coef(m)) != "(Intercept)"
names_of <- function(m) sub("^(g|group|species|sex)([^:]+)$", "\\1[\\2]", names(coef(m)))
turned <- function(m, other) {
  own <- coeftest(m); was <- own[, 4] < 0.05; becomes <- other[, 4] < 0.05
  changes <- list("sign changes for" = own[, 1] * other[, 1] < 0 & (was | becomes), "lost for" = was & !becomes, "gained for" = becomes & !was)
  changes <- Filter(length, lapply(changes, function(which) names_of(m)[which & slopes_of(m)]))
  paste(names(changes), sapply(changes, paste, collapse = ", "))
}

normality <- function(m) {
  e <- weighted.residuals(m); z <- (e - mean(e)) / sqrt(mean((e - mean(e))^2)); skewness <- mean(z^3); kurtosis <- mean(z^4) - 3
  s <- shapiro.test(rstandard(m))
  verdict <- grade(s$p.value, abs(skewness) >= 0.75 || kurtosis >= 2)
  list(tests = stack(list(test_row("shapiro_wilk", NA, s$statistic, s$p.value),
                          chi2_row("jarque_bera", NA, nobs(m) * (skewness^2 / 6 + kurtosis^2 / 24), 2))),
       verdict = verdict, figures = c(if (verdict != "pass") c(skewness, kurtosis), s$p.value), shape = c(skewness, kurtosis, s$p.value),
       words = if (verdict != "pass") if (abs(skewness) < 0.75) "long tails" else if (skewness > 0) "right" else "left")
}
# The best product of two main effects that the model lacks. A lone power is no main effect.
interaction <- function(m) {
  labels <- attr(terms(m), "term.labels"); X <- model.matrix(m); of <- function(term) X[, attr(X, "assign") == match(term, labels), drop = FALSE]
  pairs <- Filter(function(pair) !paste(pair, collapse = ":") %in% labels, combn(grep(":|^I", labels, value = TRUE, invert = TRUE), 2, simplify = FALSE))
  tests <- lapply(pairs, function(pair) {
    larger <- refit(m, model.matrix(~ 0 + of(pair[1]):of(pair[2]))); a <- anova(refit(m), larger)
    name <- sub(", raw = TRUE", "", paste(pair, collapse = ":"))
    test_row("interaction", name, a$F[2], a$`Pr(>F)`[2] * length(pairs), 1 - deviance(larger) / deviance(m))
  })
  best <- tests[[which.min(sapply(tests, `[[`, "p_value"))]]
  replace(best, "p_value", min(best$p_value, 1))
}
linearity <- function(m, covariates, powers) {
  share <- function(larger) 1 - deviance(larger) / deviance(m)
  curves <- Map(function(name, power) {
    larger <- refit(m, covariates[[name]]^power); t <- tail(coef(summary(larger)), 1)
    test_row(if (power == 2) "curvature" else "higher_power", name, t[3], t[4], share(larger))
  }, names(covariates), powers)
  larger <- refit(m, cbind(fitted(m)^2, fitted(m)^3)); a <- anova(refit(m), larger)
  tests <- stack(c(curves, list(test_row("reset", NA, a$F[2], a$`Pr(>F)`[2], share(larger)), interaction(m))))
  worst <- worst_of(tests, 0.02); blamed <- worst$at; named <- which(!is.na(tests$term) & tests$size >= tests$size[blamed] / 2)
  if (worst$verdict == "pass") return(list(tests = tests, verdict = "pass", figures = worst$p))
  if (is.na(tests$term[blamed]) && length(named)) blamed <- named[which.min(tests$p_value[named])]
  list(tests = tests, verdict = worst$verdict, figures = c(100 * tests$size[blamed], worst$p),
       words = paste(if (is.na(tests$term[blamed])) "the fitted values" else tests$term[blamed], "explains"))
}
# What the residuals' sizes follow most clearly, by their ranks.
spread <- function(m, covariates) {
  axes <- cbind(covariates, `the fitted values` = fitted(m)); n <- nobs(m); rms <- function(x) sqrt(mean(x^2)); sizes <- abs(rstandard(m))
  trends <- Map(function(x, name) {
    ratio <- rms(sizes[x >= quantile(x, 2 / 3)]) / rms(sizes[x <= quantile(x, 1 / 3)]); x <- pmin(pmax(x, quantile(x, 0.05)), quantile(x, 0.95))
    list(p = 2 * pnorm(-abs(cor(rank(sizes), x)) * sqrt(n)), fold = max(ratio, 1 / ratio), words = c(if (ratio > 1) "grows" else "shrinks", paste("with", name)))
  }, axes, names(axes))
  levels <- lapply(names(m$xlevels), function(name) {
    g <- model.frame(m)[, name]; k <- kruskal.test(sizes, g); each <- tapply(sizes, g, rms)
    list(p = pchisq(k$statistic * n / (n - 1), k$parameter, lower.tail = FALSE), fold = max(each) / min(each), words = paste("levels of", name))
  })
  found <- c(levels, trends); best <- found[[which.min(signif(sapply(found, `[[`, "p"), 4))]]
  if (best$p < 0.05) best
}
variance <- function(m, covariates, allowed) {
  squares <- weighted.residuals(m)^2; n <- nobs(m)
  koenker <- function(term, X) {
    aux <- lm(squares ~ X); df <- aux$rank - 1; statistic <- n * summary(aux)$r.squared
    chi2_row("breusch_pagan", term, statistic, df, sqrt(max(statistic - df, 0) / n * mean((squares - mean(squares))^2)) / mean(squares))
  }
  tests <- stack(list(koenker("covariates", model.matrix(m)), koenker("fitted", fitted(m)))); worst <- worst_of(tests, 0.25)
  moves <- 100 * (sqrt(diag(vcovHC(m)) / diag(vcov(m))) - 1) * slopes_of(m); most <- which.max(abs(moves))
  if (worst$verdict == "pass") return(list(tests = tests, verdict = "pass", figures = worst$p))
  s <- spread(m, covariates)
  if (allowed) return(list(tests = tests, verdict = "warn", figures = c(s$fold, worst$p), words = s$words))
  list(tests = tests, verdict = worst$verdict, figures = c(s$fold, worst$p, abs(moves[most])),
       words = c(s$words, if (moves[most] > 0) "raises" else "lowers", paste("of", names_of(m)[most]), turned(m, coeftest(m, vcovHC(m)))))
}
outliers <- function(m) {
  t <- rstudent(m); row <- which.max(abs(t)); p <- min(nobs(m) * deletion_p(m)[row], 1); count <- max(sum(outlying(m)), 1)
  # For several rows the fall is the sum of what each would take alone.
  taken <- sapply(order(-abs(t))[1:count], function(row) deviance(m) - deviance(refit(m, rows = -row)))
  fall <- 1 - sqrt((deviance(m) - sum(taken)) / (df.residual(m) - count)) / sigma(m)
  verdict <- grade(p, fall >= 0.05 || any(abs(dfbetas(m)[row, ]) >= 1))
  list(tests = test_row("bonferroni", NA, t[row], p), verdict = verdict,
       figures = c(if (p < 0.025) c(line_of(m, row), abs(t[row])), p, if (verdict != "pass") c(count[count > 1], 100 * fall)),
       words = if (verdict != "pass") turned(m, coeftest(refit(m, rows = -row))))
}
# Rows are deleted one by one, each time the one that moves a coefficient furthest in one direction.
jointly <- function(m) {
  X <- model.matrix(m) * sqrt(weights_of(m)); y <- response_of(m) * sqrt(weights_of(m)); errors <- sqrt(diag(vcov(m))); best <- list(margin = 0)
  for (j in which(slopes_of(m))) for (sign in c(-1, 1)) {
    rows <- c()
    for (k in seq_len(min(5, df.residual(m) %/% 8))) {
      left <- setdiff(seq_len(nobs(m)), rows); rows <- c(rows, left[which.max(sign * dfbeta(lm(y[left] ~ 0 + X[left, ]))[, j])])
      without <- lm(y[-rows] ~ 0 + X[-rows, ]); shift <- abs(coef(m)[j] - coef(without)[j])
      margin <- shift^2 / (sigma(m)^2 * summary(without)$cov.unscaled[j, j] - errors[j]^2) - 3 - k * log(nobs(m))
      if (k > 1 && shift >= 2 * errors[j] && margin > best$margin) best <- list(margin = margin, rows = sort(rows), j = j, by = shift / errors[j], without = without)
    }
  }
  if (is.null(best$rows)) return(NULL)
  # The pattern that finds figures passes over those that follow a comma.
  with(best, list(verdict = "warn", figures = c(line_of(m, rows[c(1, length(rows))]), by, coef(m)[j], coef(without)[j]),
                  words = c(paste(head(line_of(m, rows), -1), collapse = ", "), paste("move", names_of(m)[j]), turned(m, coeftest(without)))))
}
influence <- function(m) {
  cook <- cooks.distance(m); h <- hatvalues(m); grades <- grade(deletion_p(m) * m$rank / h, cook >= 0.5)
  row <- order(grades != "fail", -cook)[1]; verdict <- if (grades[row] == "pass" && cook[row] >= 1) "warn" else grades[row]
  if (verdict == "pass") return(jointly(m) %||% list(verdict = verdict, figures = cook[row]))
  without <- refit(m, rows = -row); most <- which.max(abs(dfbetas(m)[row, ]) * slopes_of(m))
  list(verdict = verdict, figures = c(line_of(m, row), cook[row], h[row], coef(m)[most], coef(without)[most]),
       words = c(paste(names_of(m)[most], "goes"), turned(m, coeftest(without))))
}
inflation_table <- function(m) {
  v <- as.matrix(suppressMessages(vif(m)))
  list(gvif = v[, 1], df = if (ncol(v) > 1) v[, 2] else rep(1, nrow(v)))
}
collinearity <- function(m, plain) {
  v <- with(inflation_table(plain), sort(gvif^(1 / df), decreasing = TRUE))
  hidden <- v[v >= 100 & sapply(names(v), function(term) type_2_test(m, classical, term)$p_value) > 0.05]
  verdict <- if (length(hidden)) "fail" else if (v[1] >= 10) "warn" else "pass"; worst <- c(hidden, v)[1]
  list(verdict = verdict, figures = c(worst, if (verdict != "pass") sqrt(worst)), words = if (verdict != "pass") paste(sub(", raw = TRUE", "", names(worst)), "has"))
}
autocorrelation <- function(m, allowed) {
  e <- weighted.residuals(m); lagged <- c(0, head(e, -1)); r <- sum(e * lagged) / sum(e^2); X <- model.matrix(m) * sqrt(weights_of(m))
  test <- chi2_row("breusch_godfrey", NA, nobs(m) * summary(lm(e ~ 0 + X + lagged))$r.squared, 1)
  verdict <- grade(test$p_value, abs(r) >= 0.1)
  list(tests = stack(list(test_row("durbin_watson", NA, sum(diff(e)^2) / sum(e^2), NA), test)),
       verdict = if (allowed) sub("fail", "warn", verdict) else verdict,
       figures = c(if (verdict != "pass") r, test$p_value, if (verdict != "pass" && !allowed) sqrt((1 + r) / (1 - r))))
}
grouping <- function(m, id) {
  e <- resid(m); id <- factor(id); a <- anova(lm(e ~ 1), lm(e ~ id)); df <- c(a$Df[2], df.residual(m) - a$Df[2])
  f <- a$`Sum of Sq`[2] / df[1] / (a$RSS[2] / df[2]); p <- pf(f, df[1], df[2], lower.tail = FALSE)
  size <- sum(table(id)^2) / nobs(m); r <- (f - 1) / (f - 1 + (nobs(m) - size) / df[1]); inflation <- sqrt(max(1 + (size - 1) * r, 0))
  verdict <- grade(p, r >= 0.01 && inflation >= 1.1)
  list(tests = test_row("intraclass", NA, f, p), verdict = verdict, figures = if (verdict == "pass") p else c(r, p, inflation))
}
row_table <- function(m, top, offset) {
  measures <- list(line = line_of(m, TRUE), fitted = fitted(m) + offset, residual = resid(m), standardized = weighted.residuals(m) / sigma(m),
                   studentized_internal = rstandard(m), studentized_external = rstudent(m), leverage = hatvalues(m),
                   cooks_distance = cooks.distance(m), dffits = dffits(m), covratio = covratio(m))
  shifts <- setNames(as.data.frame(dfbetas(m)), paste0("dfbetas_", seq_along(coef(m))))
  lapply(c(measures, shifts), `[`, order(-cooks.distance(m))[1:top])
}

# `plain` is the model without its powers and products. `cause` is the fault that was planted, and `repaired` the formula that mends it.
diagnosis <- function(command, m, covariates, powers = 2, plain = m, top = 5, errors = classical, offset = 0, cause = NULL, id = NULL, repaired = NULL) {
  checks <- list(normality = normality(m), linearity = linearity(m, covariates, powers), variance = variance(m, covariates, errors(m)$robust),
                 outliers = outliers(m), influence = influence(m), collinearity = collinearity(m, plain),
                 autocorrelation = if (grepl("--ordered", command)) autocorrelation(m, grepl("hac", command)) else list(verdict = "skipped"),
                 grouping = if (is.null(id)) list(verdict = "skipped") else grouping(m, id))
  field <- function(name) Filter(length, lapply(checks, `[[`, name))
  if (!"fail" %in% field("verdict")) cause <- NA
  case(paste("diagnose", command), list(
    summary = c(summary_table(m, errors), cause = cause), coefficients = coefficient_table(m, errors),
    checks = list(check = names(checks), verdict = unlist(field("verdict"))), figures = field("figures"), words = field("words"),
    tests = c(list(check = rep(names(field("tests")), sapply(field("tests"), function(each) length(each$test)))),
              stack(field("tests"))[c("test", "term", "statistic", "p_value")]),
    repair = if (!is.null(repaired)) list(bic_change = BIC(update(m, repaired)) - BIC(m)),
    collinearity = inflation_table(m), influential = row_table(m, top, offset)))
}

m <- lm(y ~ a + c + group, data)
diagnosis("data.csv -y y -x a c group --ordered", m, data[c("a", "c")])
# Without weights, the tests above are those of lmtest.
theirs <- list(resettest(m), bptest(m), bptest(m, ~ fitted(m)), bgtest(m)); ours <- cases[[length(cases)]]$tests
stopifnot(all.equal(ours$p_value[c(5, 7, 8, 11)], unname(sapply(theirs, `[[`, "p.value"))), all.equal(ours$statistic[10], dwtest(m)$statistic[[1]]))

diagnosis("data.csv -f 'y ~ a*group + poly(b, 2)'", lm(y ~ a * group + poly(b, 2, raw = TRUE), data), data[c("a", "b")], 2:3,
          lm(y ~ a + group + poly(b, 2, raw = TRUE), data))
diagnosis("data.csv -y y -x a b b^2 b^3", lm(y ~ a + b + I(b^2) + I(b^3), data), data[c("a", "b")], c(2, 4), lm(y ~ a + b, data))
diagnosis("data.csv -y y -x a group --weights w --ordered", lm(y ~ a + group, data, weights = w), data["a"])
diagnosis("data.csv -y y -x a w --factor w --ref w=2 --offset b --cluster c --top 7", lm(I(y - b) ~ a + w, releveled), data["a"],
          top = 7, errors = clustered(data$c), offset = data$b)
diagnosis("state_crime.csv -y murder -x poverty urban --top 2", lm(murder ~ poverty + urban, crime), crime[c("poverty", "urban")], top = 2, cause = "influence")
diagnosis("longley.csv -y employed -x gnp unemployed population --ordered --top 1", lm(employed ~ gnp + unemployed + population, longley),
          longley[c("gnp", "unemployed", "population")], top = 1)

# Each response has one fault, at a strength that fails its check or, as `slight_`, only warns.
# Errors are drawn until the check has that verdict, its sentence those `words`, and `when` holds.
set.seed(1); n <- 60
faults <- data.frame(a = round(rnorm(n), 2), b = round(runif(n, 0, 4), 2), g = factor(rep(c("p", "q", "r"), n / 3)), w = sample(4, n, TRUE))
faults$far <- replace(faults$a, 9, 7); faults$twin <- round(faults$a + rnorm(n) / 5, 2)
planted <- function(name, check, verdict, draw, terms = c("a", "b", "g"), options = "", words = NULL, when = TRUE, ...) {
  command <- trimws(paste("faults.csv -y", name, "-x", paste(terms, collapse = " "), "--ordered --top 1", options))
  for (attempt in 1:2000) {
    faults[[name]] <<- round(with(faults, 1 + 2 * get(terms[1]) - b / 4 + eval(draw, list(e = rnorm(n)))), 2)
    m <- if (grepl("weights", options)) lm(reformulate(terms, name), faults, weights = w) else lm(reformulate(terms, name), faults)
    diagnosis(command, m, faults[setdiff(terms, "g")], top = 1, ..., cause = if (verdict == "fail") check)
    found <- cases[[paste("diagnose", command)]]
    if (found$checks$verdict[found$checks$check == check] != verdict || !eval(when, list(figures = found$figures[[check]], shape = normality(m)$shape, m = m))) next
    if (is.null(words) || any(grepl(words, found$words[[check]]))) return(invisible())
  }
  stop("no draw gives ", name)
}
planted("skewed", "normality", "fail", quote(-exp(e)))
planted("slight_skew", "normality", "warn", quote(exp(e / 3)))
planted("curved", "linearity", "fail", quote(e + a^2), repaired = . ~ . + I(a^2))
planted("slight_curve", "linearity", "warn", quote(e + b^2 / 4))
planted("fanned", "variance", "fail", quote(e * exp(0.7 * a)), words = "lost")
planted("narrowing", "variance", "fail", quote(e * exp(-0.5 * b) / sqrt(w)), options = "--weights w", words = "shrinks")
planted("uneven", "variance", "fail", quote(e * ifelse(g == "q", 4, 1)), words = "levels")
planted("allowed_fan", "variance", "warn", quote(e * exp(0.7 * a)), options = "--se hc1", errors = hc(1))
planted("stray", "outliers", "fail", quote(replace(e, 20, -9)), words = "gained")
planted("strays", "outliers", "fail", quote(replace(e, c(20, 41), c(-9, 8))))
planted("slight_stray", "outliers", "warn", quote(replace(e, 20, 4)))
planted("pulled", "influence", "fail", quote(replace(e, 9, -40)), c("far", "b", "g"), words = "sign")
planted("slight_pull", "influence", "warn", quote(replace(e, 9, 4)), c("far", "b", "g"))
planted("twinned", "collinearity", "warn", quote(e), c("a", "b", "twin"))
planted("drifting", "autocorrelation", "fail", quote(c(filter(e, 0.6, "recursive"))))
planted("slight_swing", "autocorrelation", "warn", quote(c(filter(e, -0.3, "recursive"))))
planted("allowed_drift", "autocorrelation", "warn", quote(c(filter(e, 0.8, "recursive"))), options = "--se hac --lags 6", errors = hac(6))
planted("lopsided", "normality", "fail", quote(-abs(e)), when = quote(shape[1] > -0.9 && shape[2] < 1))
planted("long_tailed", "normality", "fail", quote(e * abs(e)), when = quote(abs(shape[1]) < 0.5 && shape[2] < 2.5))
planted("short_tailed", "normality", "pass", quote(sign(e) + e / 9), when = quote(shape[3] < 0.006))
# The second figure of `influence` is Cook's distance.
faults$out <- replace(faults$a, 9, 3.5)
planted("tugged", "influence", "fail", quote(replace(e, 9, 6)), c("out", "b", "g"), when = quote(figures[2] < 1))
planted("slight_tug", "influence", "warn", quote(replace(e, 9, 4)), c("out", "b", "g"), when = quote(figures[2] < 1))
planted("nudged", "influence", "pass", quote(replace(e, 9, 2)), c("far", "b", "g"), when = quote(figures[1] > 0.5))
planted("levered", "influence", "warn", quote(replace(e, 9, 3)), c("far", "b", "g"), when = quote(deletion_p(m)[9] > 0.01))
faults$double <- round(faults$a + rnorm(n) / 12, 2)
planted("doubled", "collinearity", "fail", quote(e / 3), c("a", "b", "double"), when = quote(coeftest(m)["a", 4] < 0.05))
planted("clear_double", "collinearity", "warn", quote(e / 9 + double), c("a", "b", "double"), when = quote(figures[1] > 100))
planted("crossed", "linearity", "fail", quote(e + a * b), repaired = . ~ . + a:b)
faults$pair <- replace(faults$a, c(9, 30), c(5, 5.2))
planted("paired", "influence", "warn", quote(replace(e, c(9, 30), -3.5)), c("pair", "b", "g"), words = "move")
faults$subject <- sample(12, n, TRUE)
planted("related", "grouping", "fail", quote(e + rnorm(12)[subject]), options = "--id subject", id = faults$subject)
planted("unrelated", "grouping", "pass", quote(e), options = "--id subject", id = faults$subject)
write.csv(faults, "tests/fixtures/faults.csv", row.names = FALSE, quote = FALSE)
