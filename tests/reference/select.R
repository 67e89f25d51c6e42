scores <- function(m) {
  k <- m$rank + 1
  list(rss = deviance(m), aic = AIC(m), bic = BIC(m), aicc = AIC(m) + 2 * k * (k + 1) / (nobs(m) - k - 1))
}
with_terms <- function(full, terms) update(full, reformulate(c(attr(terms(full), "intercept"), terms), formula(full)[[2]]))
toggled <- function(terms, term) if (term %in% terms) setdiff(terms, term) else c(terms, term)

# A search takes the full model and the first terms to the terms that move, in order.
by_step <- function(direction, k = 2, keep = "1") function(full, start) {
  scope <- list(lower = reformulate(keep), upper = formula(full))
  sub("^. ", "", step(with_terms(full, start), scope, direction = direction, k = k, trace = 0)$anova$Step[-1])
}
by_aicc <- function(full, terms) {
  aicc <- function(terms) scores(with_terms(full, terms))$aicc
  moved <- sapply(labels_of(full), function(term) aicc(toggled(terms, term))); best <- names(which.min(moved))
  if (min(moved) < aicc(terms)) c(best, by_aicc(full, toggled(terms, best)))
}
by_tests <- function(enter, remove) function(full, terms) {
  m <- with_terms(full, terms); p <- function(a) setNames(a$`Pr(>F)`, rownames(a))[-1]
  drops <- p(drop1(m, test = "F")); adds <- if (enter && m$rank < full$rank) p(add1(m, formula(full), test = "F"))
  best <- if (any(drops > remove)) names(which.max(drops)) else if (any(adds < enter)) names(which.min(adds))
  if (length(best)) c(best, by_tests(enter, remove)(full, toggled(terms, best)))
}
chosen_by <- function(search, full, start) intersect(labels_of(full), Reduce(toggled, search(full, start), start))

step_table <- function(full, terms, moves) {
  m <- with_terms(full, terms); rows <- list(c(step = 0, action = "start", term = NA, scores(m), f = NA, p_value = NA))
  for (term in moves) {
    action <- if (term %in% terms) "drop" else "add"; terms <- toggled(terms, term)
    before <- m; m <- with_terms(full, terms); a <- anova(before, m)
    rows <- c(rows, list(c(step = length(rows), action = action, term = term, scores(m), f = a$F[2], p_value = a$`Pr(>F)`[2])))
  }
  stack(rows)
}
selection <- function(command, full, search, start = character(), more = NULL, ...) {
  chosen <- chosen_by(search, full, start)
  case(paste("select", command), c(fit_tables(with_terms(full, chosen), ...), more,
       list(selected = list(term = chosen), steps = step_table(full, start, search(full, start)))))
}

full <- lm(murder ~ violent + hs_grad + poverty + single + urban, crime); all <- labels_of(full)
command <- "state_crime.csv -y murder -x violent hs_grad poverty single urban"
selection(command, full, by_step("both"))
selection(paste(command, "--search backward --criterion bic"), full, by_step("backward", log(51)), all)
selection(paste(command, "--keep urban --se hac --lags 2 --level 0.9"), full, by_step("both", keep = "urban"), "urban", errors = hac(2), level = 0.9)
full <- lm(y ~ (a + b + c + group)^2, data, weights = w)
selection("data.csv -f 'y ~ (a + b + c + group)^2' --search backward --weights w", full, by_step("backward"), labels_of(full))
selection("data.csv -f 'y ~ (a + b + c + group)^2' --weights w", full, by_step("both"))
selection("data.csv -y y -x a b group --no-intercept --offset c --search backward --cluster a",
          lm(I(y - c) ~ 0 + a + b + group, data), by_step("backward"), c("a", "b", "group"), errors = clustered(data$a))
selection("state_crime.csv -y 'log(murder)' -x poverty urban", lm(log(murder) ~ poverty + urban, crime), by_step("both"), steps = c(poverty = 1, urban = 1))

# Each option below changes the path on these 16 rows.
full <- lm(employed ~ ., longley); all <- labels_of(full); command <- "longley.csv -y employed"
searches <- list(
  "--criterion aicc" = by_aicc, "--criterion f" = by_tests(0.05, 0.1), "--criterion f --enter 0.1" = by_tests(0.1, 0.1))
for (options in names(searches)) selection(paste(command, options), full, searches[[options]])
selection(paste(command, "--search backward --criterion f"), full, by_tests(0, 0.1), all)
selection(paste(command, "--search backward --criterion f --remove 0.7"), full, by_tests(0, 0.7), all)
full <- lm(population ~ ., longley); command <- "longley.csv -y population"
selection(command, full, by_step("both"))
selection(paste(command, "--criterion f --enter 0.2 --remove 0.25"), full, by_tests(0.2, 0.25))
selection(paste(command, "--search forward"), full, by_step("forward"))

full <- lm(y ~ a + b + c + group + w, transform(data, w = factor(w), group = relevel(group, "south")))
best <- lapply(1:5, function(size) {
  subsets <- combn(labels_of(full), size, simplify = FALSE)
  subsets[[which.min(sapply(subsets, function(terms) scores(with_terms(full, terms))$aicc))]]
})
subsets <- stack(lapply(best, function(terms) c(size = length(terms), scores(with_terms(full, terms)))))
chosen <- best[[which.min(subsets$aicc)]]
case("select data.csv -y y --factor w --ref group=south --search exhaustive --criterion aicc",
     c(fit_tables(with_terms(full, chosen)), list(selected = list(term = chosen), subsets = subsets)))

# With a fold for each row, the seed does not matter.
full <- lm(employed ~ gnp + unemployed + armed_forces + population, longley, weights = deflator); chosen <- errors <- c()
for (row in 1:16) {
  rest <- longley[-row, ]; smaller <- update(full, data = rest); terms <- chosen_by(by_step("both"), smaller, character())
  errors <- c(errors, longley$employed[row] - predict(with_terms(smaller, terms), longley[row, ])); chosen <- c(chosen, terms)
}
squares <- sum(longley$deflator * errors^2); times <- c(table(factor(chosen, labels_of(full))))
selection("longley.csv -y employed -x gnp unemployed armed_forces population --weights deflator --cv 16", full, by_step("both"), more = list(
  validation = list(rmse = sqrt(squares / 16), r_squared = 1 - squares / total_squares(full), folds = 16),
  inclusion = list(term = names(times), times = times, share = times / 16)))
