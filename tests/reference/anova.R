term_table <- function(m, a, errors) {
  a <- a[c(labels_of(m), "Residuals"), ]; squares <- a$`Sum Sq`; own <- c(head(squares, -1), NA)
  tests <- list(f = a$`F value`, p_value = a$`Pr(>F)`)
  if (errors(m)$robust) tests <- lapply(stack(lapply(labels_of(m), type_2_test, m = m, errors = errors))[names(tests)], c, NA)
  c(tests, list(df = a$Df, sum_sq = squares, mean_sq = squares / a$Df,
                partial_eta_sq = own / (own + deviance(m)), eta_sq = own / total_squares(m)))
}
# emmeans integrates Dunnett's probabilities to three digits, so these are mvtnorm's, by a finer rule.
dunnett <- function(pairs, level) {
  s <- summary(pairs); V <- vcov(pairs); family <- if (length(pairs@misc$by.vars)) s[[pairs@misc$by.vars]] else rep(1, nrow(s))
  inside <- function(t, row) {
    R <- cov2cor(V[family == family[row], family == family[row]]); set.seed(1)
    mvtnorm::pmvt(rep(-t, nrow(R)), rep(t, nrow(R)), df = s$df[row], corr = R, algorithm = mvtnorm::GenzBretz(2e6, 1e-7))[1]
  }
  critical <- sapply(match(unique(family), family), function(row) uniroot(function(t) inside(t, row) - level, c(1.5, 4), tol = 1e-6)$root)
  margin <- critical[match(family, unique(family))] * s$SE
  transform(s, p.value = 1 - mapply(inside, abs(s$t.ratio), seq_len(nrow(s))), lower.CL = estimate - margin, upper.CL = estimate + margin)
}
mean_tables <- function(m, factor, errors, level, by = NULL, at = list(), against = NULL, adjust = "tukey", back = NULL, ratio = NULL) {
  e <- suppressMessages(emmeans(m, factor, by = by, at = at, vcov. = errors(m)$V, df = errors(m)$df, nesting = NULL))
  s <- summary(e, level = level)
  pairs <- if (length(against)) contrast(e, "trt.vs.ctrl", ref = against) else contrast(e, "pairwise")
  p <- if (adjust == "dunnett") dunnett(pairs, level) else summary(pairs, infer = TRUE, level = level, adjust = adjust)
  if (!length(against)) p <- transform(p, estimate = -estimate, lower.CL = -upper.CL, upper.CL = -lower.CL)
  label <- function(rows, names) if (length(names)) do.call(paste, c(as.data.frame(rows)[names], sep = ":"))
  rows <- label(model.frame(m), c(factor, by)); ends <- function(name, f, x, mid) if (length(f)) setNames(lapply(x[c(mid, "lower.CL", "upper.CL")], f), paste0(name, c("", "_low", "_high")))
  list(means = Filter(length, c(list(level = label(s, factor), within = label(s, by), n = sapply(label(s, c(factor, by)), function(cell) sum(rows == cell), USE.NAMES = FALSE),
         estimate = s$emmean, std_error = s$SE, df = s$df, conf_low = s$lower.CL, conf_high = s$upper.CL), ends("original", back, s, "emmean"))),
       pairs = Filter(length, c(list(within = label(p, by), estimate = p$estimate, std_error = p$SE, df = p$df, p_value = p$p.value,
         conf_low = p$lower.CL, conf_high = p$upper.CL), ends("ratio", ratio, p, "estimate"))))
}
analysis <- function(command, m, type = 2, means = NULL, errors = classical, level = 0.95, welch = NULL, ...) {
  a <- if (type == 1) anova(m) else Anova(m, type = type)
  case(paste("anova", command), c(
    list(summary = c(summary_table(m, errors), type = type), terms = term_table(m, a, errors)),
    if (length(means)) mean_tables(m, means, errors, level, ...),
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

f <- mass ~ species * sex + flipper; command <- "penguins.csv -f 'mass ~ species*sex + flipper' --means"
analysis(paste(command, "species:sex --adjust bonferroni"), lm(f, penguins), means = c("species", "sex"), adjust = "bonferroni")
analysis(paste(command, "'species | sex' --at flipper=210"), lm(f, penguins), means = "species", by = "sex", at = list(flipper = 210))
analysis(paste(command, "'species | sex' --against Chinstrap --se hc3"), lm(f, penguins), means = "species", by = "sex", against = 2, adjust = "dunnett", errors = hc(3))
analysis("warpbreaks.csv -f 'log2(breaks + 1) ~ wool*tension' --means 'tension | wool' --adjust holm", lm(log2(breaks + 1) ~ wool * tension, warp),
         means = "tension", by = "wool", adjust = "holm", back = function(y) 2^y - 1, ratio = function(y) 2^y)
analysis("warpbreaks.csv -f 'sqrt(breaks) ~ wool + tension' --means tension --against L --adjust none", lm(sqrt(breaks) ~ wool + tension, warp),
         means = "tension", against = 2, adjust = "none", back = function(y) y^2)
