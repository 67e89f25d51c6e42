# Writes fixtures/reference.json: what R gives for the commands named here.
# Run from the project's root: Rscript tests/reference.R   (needs car, sandwich, lmtest, emmeans)
suppressMessages({library(car); library(sandwich); library(lmtest); library(emmeans)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
load <- function(name) read.csv(paste0("sample_data/", name, ".csv"), stringsAsFactors = TRUE)
data <- load("data"); penguins <- load("penguins"); warp <- load("warpbreaks"); crime <- load("state_crime")

json <- function(x) {
  if (is.list(x)) return(paste0("{", paste0('"', names(x), '": ', sapply(x, json), collapse = ", "), "}"))
  paste0("[", paste(if (is.character(x)) paste0('"', x, '"') else ifelse(is.na(x), "null", sprintf("%.15g", x)),
                    collapse = ", "), "]")
}
cases <- list()
case <- function(command, ...) cases[[command]] <<- list(...)

fit <- function(command, m, V = vcov(m), df = df.residual(m), level = 0.95, reml = FALSE, overall = TRUE) {
  t <- coeftest(m, V, df = df); ci <- coefci(m, vcov. = V, df = df, level = level); s <- summary(m); l <- logLik(m, REML = reml)
  slopes <- names(coef(m)) != "(Intercept)"; b <- coef(m)[slopes]
  f <- drop(b %*% solve(V[slopes, slopes], b)) / length(b)
  summary <- list(n = nobs(m), rank = m$rank, rss = deviance(m), sigma = s$sigma, log_likelihood = c(l), aic = AIC(l), bic = BIC(l))
  if (overall) summary <- c(summary, r_squared = s$r.squared, adj_r_squared = s$adj.r.squared, f = f,
                            f_p_value = pf(f, length(b), df, lower.tail = FALSE))
  case(paste("fit", command), summary = summary, coefficients = list(
    estimate = t[, 1], std_error = t[, 2], t = t[, 3], p_value = t[, 4], conf_low = ci[, 1], conf_high = ci[, 2]))
}
fit("data.csv -y y -x a b", lm(y ~ a + b, data))
fit("data.csv -y y --level 0.8", lm(y ~ ., data), level = 0.8)
fit("data.csv -y y -x a b --no-intercept", lm(y ~ 0 + a + b, data))
fit("data.csv -y y -x a group --weights w --method reml", lm(y ~ a + group, data, weights = w), reml = TRUE)
fit("data.csv -y y -x a --offset b", lm(I(y - b) ~ a, data))
fit("data.csv -f 'y ~ poly(a, 3) + sqrt(b) + I(c / w) + exp(c)'", lm(y ~ poly(a, 3, raw = TRUE) + sqrt(b) + I(c / w) + exp(c), data))
fit("data.csv -f 'y ~ a:b + I(c^2) + sin(a)'", lm(y ~ a:b + I(c^2) + sin(a), data))
fit("data.csv -f 'y ~ (a + b + group)^2 - a:b'", lm(y ~ (a + b + group)^2 - a:b, data))
fit("data.csv -f 'y ~ group/a'", lm(y ~ group / a, data))
fit("data.csv -f 'y ~ a:group + b'", lm(y ~ a:group + b, data))
fit("data.csv -f 'y ~ 0 + a*group + factor(w)'", lm(y ~ 0 + a * group + factor(w), data), overall = FALSE)
fit("data.csv -f 'y ~ 0 + group:factor(w)'", lm(y ~ 0 + group:factor(w), data), overall = FALSE)
fit("data.csv -f 'y ~ group*w*a' --factor w --ref w=3", lm(y ~ group * w * a, transform(data, w = relevel(factor(w), "3"))))
fit("penguins.csv -f 'log(mass) ~ flipper + species*sex'", lm(log(mass) ~ flipper + species * sex, penguins))
m <- lm(y ~ a * group + b, data, weights = w)
for (kind in 0:3) fit(paste0("data.csv -f 'y ~ a*group + b' --weights w --se hc", kind), m, vcovHC(m, paste0("HC", kind)))
m <- lm(y ~ a + group, data)
fit("data.csv -y y -x a group --se hac --lags 5", m, NeweyWest(m, lag = 5, prewhite = FALSE, adjust = TRUE))
fit("data.csv -y y -x a group --cluster w", m, vcovCL(m, ~w), df = 3, overall = FALSE)
m <- lm(mass ~ bill_depth + species, penguins)
fit("penguins.csv -y mass -x bill_depth species --cluster flipper", m, vcovCL(m, ~flipper), df = length(unique(na.omit(penguins$flipper))) - 1)

m <- lm(y ~ a + b + group, data)
h <- list(linearHypothesis(m, "a = 2"), linearHypothesis(m, c("a + 6*b = 0", "groupnorth = groupsouth")))
case("fit data.csv -y y -x a b group --test 'a = 2' --test 'a + 6*b, group[north] = group[south]'",
     tests = list(f = sapply(h, function(x) x$F[2]), p_value = sapply(h, function(x) x$`Pr(>F)`[2])),
     factors = list(f = Anova(m)["group", "F value"]))

small <- lm(y ~ a + w, data); large <- lm(y ~ a + factor(w) + c, data); a <- anova(small, large); lr <- lrtest(small, large)
case("compare data.csv -y y -m a w -m a 'factor(w)' c", models = list(aic = AIC(small, large)$AIC, bic = BIC(small, large)$BIC),
     tests = list(f = a$F[2], df1 = a$Df[2], p_value = a$`Pr(>F)`[2], lr = lr$Chisq[2], lr_p_value = lr$`Pr(>Chisq)`[2]))
a <- waldtest(lm(y ~ a + b, data), m, vcov = function(x) vcovHC(x, "HC3"))
case("compare data.csv -y y -m a b group -m a b --se hc3", tests = list(f = a$F[2], p_value = a$`Pr(>F)`[2]))
a <- anova(lm(y ~ a + offset(c), data), lm(y ~ a + c, data))
case("compare data.csv -f 'y ~ a + offset(c)' -f 'y ~ a + c'", tests = list(f = a$F[2]))
y <- na.omit(penguins$mass)
case("compare penguins.csv -f 'mass ~ flipper' -f 'log10(mass) ~ flipper' -f 'sqrt(mass) ~ flipper'", models = list(aic = c(
  AIC(lm(mass ~ flipper, penguins)), AIC(lm(log(mass) ~ flipper, penguins)) + 2 * sum(log(y)),
  AIC(lm(sqrt(mass) ~ flipper, penguins)) + 2 * sum(log(2 * sqrt(y))))))

terms <- function(a) list(df = a$Df, sum_sq = a$`Sum Sq`, f = a$`F value`, p_value = a$`Pr(>F)`)
f <- mass ~ species * sex + flipper * sex; command <- "anova penguins.csv -f 'mass ~ species*sex + flipper*sex' --type"
case(paste(command, 1), terms = terms(anova(lm(f, penguins))))
case(paste(command, 2), terms = terms(Anova(lm(f, penguins))))
case(paste(command, "3 --ref species=Gentoo"),
     terms = terms(Anova(lm(f, penguins, contrasts = list(species = contr.sum, sex = contr.sum)), type = 3)[-1, ]))
case("anova penguins.csv -f 'mass ~ species*island + sex'", terms = terms(Anova(lm(mass ~ species * island + sex, penguins)))[1])
means <- function(command, m, factor, ...) {
  e <- suppressMessages(emmeans(m, factor, ...)); s <- summary(e); p <- summary(contrast(e, "pairwise"))
  case(paste("anova", command), means = list(estimate = s$emmean, std_error = s$SE, conf_low = s$lower.CL),
       pairs = list(estimate = -p$estimate, std_error = p$SE))
}
means("penguins.csv -f 'mass ~ species*sex + log(flipper)' --means species", lm(mass ~ species * sex + log(flipper), penguins), "species")
m <- lm(y ~ group * a + b, data, weights = w)
means("data.csv -f 'y ~ group*a + b' --weights w --se hc3 --means group", m, "group", vcov. = vcovHC(m))
w <- oneway.test(breaks ~ tension, warp); t <- TukeyHSD(aov(breaks ~ tension, warp))$tension
case("anova warpbreaks.csv -y breaks -x tension", tests = list(f = w$statistic, df2 = w$parameter[2], p_value = w$p.value),
     pairs = list(p_value = t[, 4], conf_low = t[, 2]))

full <- lm(murder ~ violent + hs_grad + poverty + single + urban, crime)
path <- function(m) list(rss = m$anova$`Resid. Dev`)
command <- "select state_crime.csv -y murder -x violent hs_grad poverty single urban"
case(command, steps = path(step(lm(murder ~ 1, crime), formula(full), trace = 0)))
case(paste(command, "--search backward --criterion bic"), steps = path(step(full, trace = 0, k = log(51))))
case("select data.csv -f 'y ~ (a + b + c + group)^2' --search backward --weights w",
     steps = path(step(lm(y ~ (a + b + c + group)^2, data, weights = w), trace = 0)))

m <- lm(y ~ a + c + group, data); e <- resid(m); z <- (e - mean(e)) / sqrt(mean(e^2)); t <- rstudent(m)
square <- function(x) coef(summary(update(m, paste0("~ . + I(", x, "^2)"))))[6, 3]
top <- order(-cooks.distance(m))[1:5]
case("diagnose data.csv -y y -x a c group --ordered", collinearity = list(gvif = vif(m)[, 1]),
     tests = list(statistic = c(shapiro.test(rstandard(m))$statistic, 120 * (mean(z^3)^2 / 6 + (mean(z^4) - 3)^2 / 24),
       square("a"), square("c"), resettest(m)$statistic, bptest(m)$statistic, bptest(m, ~ fitted(m))$statistic,
       t[which.max(abs(t))], dwtest(m)$statistic, bgtest(m)$statistic)),
     influential = list(line = top + 1, leverage = hatvalues(m)[top], cooks_distance = cooks.distance(m)[top],
       dffits = dffits(m)[top], covratio = covratio(m)[top], dfbetas_a = dfbetas(m)[top, "a"]))
case("diagnose data.csv -f 'y ~ a*group + poly(b, 2)'",
     collinearity = list(gvif = suppressMessages(vif(lm(y ~ a * group + poly(b, 2, raw = TRUE), data)))[, 1]))
m <- lm(y ~ a + group, data, weights = w); e <- weighted.residuals(m); f <- fitted(m); t <- rstudent(m)
z <- (e - mean(e)) / sqrt(mean((e - mean(e))^2)); lagged <- c(0, head(e, -1)); X <- model.matrix(m) * sqrt(data$w)
case("diagnose data.csv -y y -x a group --weights w --ordered", tests = list(statistic = c(
  shapiro.test(rstandard(m))$statistic, 120 * (mean(z^3)^2 / 6 + (mean(z^4) - 3)^2 / 24), square <- coef(summary(update(m, ~ . + I(a^2))))[5, 3],
  anova(m, update(m, ~ . + I(f^2) + I(f^3)))$F[2], 120 * summary(lm(e^2 ~ a + group, data))$r.squared, 120 * cor(e^2, f)^2,
  t[which.max(abs(t))], sum(diff(e)^2) / sum(e^2), 120 * summary(lm(e ~ 0 + X + lagged))$r.squared)))

m <- lm(y ~ poly(a, 2, raw = TRUE) + group * b + offset(c), data, weights = w)
p <- predict(m, data, interval = "prediction", weights = data$w, se.fit = TRUE)
case("predict data.csv -f 'y ~ poly(a, 2) + group*b + offset(c)' --weights w",
     rows = list(fitted = p$fit[1:8, 1], std_error = p$se.fit[1:8], pred_low = p$fit[1:8, 2]))

writeLines(c("{", paste0('"', names(cases), '": ', sapply(cases, json), collapse = ",\n"), "}"), "tests/fixtures/reference.json")
