term_table <- function(m, a, errors) {
  a <- a[c(labels_of(m), "Residuals"), ]; squares <- a$`Sum Sq`; own <- c(head(squares, -1), NA)
  tests <- list(f = a$`F value`, p_value = a$`Pr(>F)`)
  if (errors(m)$robust) tests <- lapply(stack(lapply(labels_of(m), type_2_test, m = m, errors = errors))[names(tests)], c, NA)
  c(tests, list(df = a$Df, sum_sq = squares, mean_sq = squares / a$Df,
                partial_eta_sq = own / (own + deviance(m)), eta_sq = own / total_squares(m)))
}
mean_tables <- function(m, factor, errors, level) {
  e <- suppressMessages(emmeans(m, factor, vcov. = errors(m)$V, df = errors(m)$df))
  s <- summary(e, level = level); p <- summary(contrast(e, "pairwise"), infer = TRUE, level = level)
  list(means = list(level = as.character(s[[1]]), estimate = s$emmean, std_error = s$SE, conf_low = s$lower.CL, conf_high = s$upper.CL),
       pairs = list(estimate = -p$estimate, std_error = p$SE, p_value = p$p.value, conf_low = -p$upper.CL, conf_high = -p$lower.CL))
}
analysis <- function(command, m, type = 2, means = NULL, errors = classical, level = 0.95, welch = NULL) {
  a <- if (type == 1) anova(m) else Anova(m, type = type)
  case(paste("anova", command), c(
    list(summary = c(summary_table(m, errors), type = type), terms = term_table(m, a, errors)),
    if (length(means)) mean_tables(m, means, errors, level),
    if (length(welch)) list(tests = f_test(welch$statistic, welch$parameter[1], welch$parameter[2]))))
}

f <- mass ~ species * sex + flipper * sex; command <- "penguins.csv -f 'mass ~ species*sex + flipper*sex' --type"
analysis(paste(command, 1), lm(f, penguins), 1)
analysis(paste(command, 2), lm(f, penguins), 2)
analysis(paste(command, "3 --ref species=Gentoo"), lm(f, penguins, contrasts = list(species = contr.sum, sex = contr.sum)), 3)
analysis("penguins.csv -f 'mass ~ species*sex + log(flipper)' --means species", lm(mass ~ species * sex + log(flipper), penguins), means = "species")
analysis("data.csv -f 'y ~ group*a + b' --weights w --se hc3 --means group", lm(y ~ group * a + b, data, weights = w), means = "group", errors = hc(3))
analysis("data.csv -y y -x group b --cluster a --means group --level 0.99", lm(y ~ group + b, data), means = "group", errors = clustered(data$a), level = 0.99)
analysis("data.csv -y y -x a b --no-intercept --offset c --se hac --lags 1", lm(I(y - c) ~ 0 + a + b, data), errors = hac(1))
analysis("data.csv -y y -x w --factor w", lm(y ~ w, transform(data, w = factor(w))), means = "w", welch = oneway.test(y ~ w, data))
analysis("warpbreaks.csv -y breaks", lm(breaks ~ wool + tension, warp))
analysis("warpbreaks.csv -y breaks -x tension --level 0.8", lm(breaks ~ tension, warp), means = "tension", level = 0.8,
         welch = oneway.test(breaks ~ tension, warp))
