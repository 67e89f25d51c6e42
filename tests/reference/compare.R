no_test <- list(f = NA, df1 = NA, df2 = NA, p_value = NA, lr = NA, lr_p_value = NA, relation = "not_nested")
nested_test <- function(small, large, errors) {
  a <- anova(small, large); lr <- lrtest(small, large)
  f <- if (errors(large)$robust) waldtest(small, large, vcov = errors(large)$V)$F[2] else a$F[2]
  c(f_test(f, a$Df[2], errors(large)$df), lr = lr$Chisq[2], lr_p_value = lr$`Pr(>Chisq)`[2], relation = "nested")
}

# `jacobians` put each likelihood on the common scale. `figures` picks those of the conclusion from the tables.
compare <- function(command, models, figures, errors = classical, nested = TRUE, jacobians = 0, tested = models) {
  each <- stack(lapply(models, summary_table))
  table <- c(list(model = seq_along(models)), each[c("rank", "df_residual", "rss", "r_squared", "adj_r_squared")], with(each, list(
    log_likelihood = log_likelihood + jacobians, aic = aic - 2 * jacobians, bic = bic - 2 * jacobians)))
  table <- c(table, list(aic_rank = rank(table$aic), bic_rank = rank(table$bic)))
  tests <- stack(lapply(seq_along(models)[-1], function(at) {
    pair <- (at - 1:0)[order(each$rank[at - 1:0])]
    c(reduced = pair[1], full = pair[2], if (nested) nested_test(tested[[pair[1]]], tested[[pair[2]]], errors) else no_test)
  }))
  terms <- unique(unlist(lapply(models, function(m) names(coef(m))))); coefficients <- list()
  for (at in seq_along(models)) for (key in c("estimate", "std_error", "p_value"))
    coefficients[[paste0(key, "_", at)]] <- coefficient_table(models[[at]], errors)[[key]][match(terms, names(coef(models[[at]])))]
  case(paste("compare", command), list(summary = each[c("n", "n_dropped", "n_excluded")] |> lapply(head, 1), models = table, tests = tests,
       coefficients = coefficients, figures = list(conclusion = figures(table, tests$p_value))))
}
by_criteria <- function(models, p) c(which.min(models$aic), diff(sort(models$aic))[1], diff(sort(models$bic))[1])

compare("data.csv -y y -m a w -m a 'factor(w)' c", list(lm(y ~ a + w, data), lm(y ~ a + factor(w) + c, data)), function(models, p) c(1, 2, p))
ladder <- list(lm(y ~ a + b + group + c, data), lm(y ~ a + b + group, data), lm(y ~ a + b, data))
compare("data.csv -y y -m a b group c -m a b group -m a b --se hc3", ladder, function(models, p) c(2, 3, p[2], 1, p[1]), hc(3))
compare("data.csv -y y -m a b group -m a b --se hac --lags 2", ladder[2:3], function(models, p) c(1, 2, p), hac(2))
compare("data.csv -y y -m a -m a b --no-intercept --offset c --weights w --cluster w",
        list(lm(I(y - c) ~ 0 + a, data, weights = w), lm(I(y - c) ~ 0 + a + b, data, weights = w)), function(models, p) c(2, 1, p), clustered(data$w))
compare("data.csv -f 'y ~ a + offset(c)' -f 'y ~ a + c'", list(lm(I(y - c) ~ a, data), lm(y ~ a + c, data)), function(models, p) c(1, 2, p),
        tested = list(lm(y ~ a + offset(c), data), lm(y ~ a + c, data)))
releveled <- transform(data, w = relevel(factor(w), "2"))
compare("data.csv -y y -m b -m a w --factor w --ref w=2", list(lm(y ~ b, data), lm(y ~ a + w, releveled)), by_criteria, nested = FALSE)
y <- na.omit(penguins$mass)
compare("penguins.csv -f 'mass ~ flipper' -f 'log10(mass) ~ flipper' -f 'sqrt(mass) ~ flipper' -f 'log1p(mass) ~ bill_depth'",
        lapply(c(mass ~ flipper, log10(mass) ~ flipper, sqrt(mass) ~ flipper, log1p(mass) ~ bill_depth), lm, penguins), by_criteria,
        nested = FALSE, jacobians = -c(0, sum(log(y * log(10))), sum(log(2 * sqrt(y))), sum(log(1 + y))))
