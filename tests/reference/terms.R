# Conditions, dates, lags and splines. Writes fixtures/panel.csv: five firms, by month with gaps, in no order.
library(splines)
set.seed(7)
panel <- expand.grid(t = 1:16, firm = letters[1:5])[sample(80, 70), ]
panel <- with(panel, data.frame(
  firm, t, day = seq(as.Date("2022-12-01"), by = "month", length.out = 16)[t] - 1,
  seen = format(as.POSIXct("1969-12-01", "UTC") + 3600 * sample(2000, 70), "%Y-%m-%d %H:%M"),
  x = round(rexp(70), 3), z = round(rnorm(70), 3), ties = pmax(sample(-6:6), 0)[1 + 1:70 %% 13],
  y = round(10 + sin(t / 2 + as.integer(firm)) + rnorm(70) / 3, 3)))
panel$z[c(20, 33, 51, 60)] <- NA
write.csv(panel, "tests/fixtures/panel.csv", row.names = FALSE, quote = FALSE)
panel$seen <- as.POSIXct(panel$seen, "UTC")
part <- function(date, code) as.numeric(format(date, code))
L <- function(x, k = 1) x[match(paste(panel$firm, panel$t - k), paste(panel$firm, panel$t))]
on_panel <- function(command, m, ...) fit(paste("panel.csv", command), m, ...)
where <- function(command, formula, holds, make = on_panel) {
  excluded <<- sum(!holds, na.rm = TRUE); rows <- panel[!holds %in% FALSE, ]
  rows$y[is.na(holds[!holds %in% FALSE])] <- NA
  make(command, do.call(lm, list(formula, rows))); excluded <<- 0
}

where("-y y -x x --where 'firm != \"b\" & (z > 0 | t in (1, 2, 3)) & !x >= 3'", y ~ x,
      with(panel, firm != "b" & (z > 0 | t %in% 1:3) & !x >= 3))
where("-y y -x x firm --where 'day >= \"2023-03-31\" & month(day) != 6 & firm in (\"a\", \"c\", \"e\")'", y ~ x + firm,
      with(panel, day >= "2023-03-31" & part(day, "%m") != 6 & firm %in% c("a", "c", "e")))
on_panel("-y 'z > 0 | x > 1' -x y 'I(firm == \"a\"):t'", lm(as.numeric(z > 0 | x > 1) ~ y + as.numeric(firm == "a"):t, panel))
on_panel("-y y -x t --weights '1/x^0.5' --offset 'log(x)'", lm(I(y - log(x)) ~ t, panel, weights = 1 / sqrt(x)))
on_panel("-f 'y ~ x*factor(t > 8) + factor(year(day))'", lm(y ~ x * factor(t > 8) + factor(part(day, "%Y")), panel))
on_panel("-y y -x day 'month(day)'", lm(y ~ as.numeric(day) + factor(part(day, "%m")), panel))
on_panel("-y y -x seen 'weekday(seen)' 'I(hour(seen))'",
         lm(y ~ I(as.numeric(seen) / 86400) + factor(part(seen, "%u")) + part(seen, "%H"), panel))

panel$change <- with(panel, log(x) - L(log(x))); panel$before <- L(panel$y); panel$ahead <- L(panel$z, -2)
for (time in c("t", "day"))
  where(paste("-y y -x 'lag(y)' 'diff(log(x))' 'lag(z, -2)' --unit firm --where 't > 3' --time", time),
        y ~ before + change + ahead, panel$t > 3)

# A pair of rows has Bartlett's weight for their distance in time, if they are of one firm.
panel_hac <- function(lags) function(m) {
  rows <- panel[rownames(model.frame(m)), ]
  kernel <- pmax(1 - abs(outer(rows$t, rows$t, "-")) / (lags + 1), 0) * outer(rows$firm, rows$firm, "==")
  robust(sandwich(m, meat. = t(estfun(m)) %*% kernel %*% estfun(m) / df.residual(m)), df.residual(m))
}
on_panel("-y y -x x z --weights t --se hac --lags 3 --time day --unit firm", lm(y ~ x + z, panel, weights = t), panel_hac(3))

# R learns from all rows, and lmcli from those that are used.
whole <- panel[!is.na(panel$z), ]
learned <- function(command, m) {
  m$na.action <- which(is.na(panel$z)); class(m$na.action) <- "omit"
  on_panel(command, m)
}
learned("-f 'y ~ ns(x, 4) + scale(z)*firm'", lm(y ~ ns(x, 4) + scale(z) * firm, whole))
learned("-f 'scale(y) ~ ns(log(x), df = 2):center(z) + ns(day, 1)'",
        lm(c(scale(y)) ~ ns(log(x), 2):scale(z, scale = FALSE) + ns(as.numeric(day), 1), whole))
learned("-f 'y ~ ns(ties, 3) + ns(scale(z), 3)'", suppressWarnings(lm(y ~ ns(ties, 3) + ns(c(scale(z)), 3), whole)))
prediction("panel.csv -f 'y ~ ns(x, 3) + scale(ties) + weekday(seen) + I(firm == \"a\") + day' --",
           lm(y ~ ns(x, 3) + scale(ties) + factor(part(seen, "%u")) + I(firm == "a") + day, panel), panel)
where("-y y -m x -m x t --where 'z < 1'", y ~ x, panel$z < 1,
      function(command, m) compare(paste("panel.csv", command), list(m, update(m, . ~ . + t)), function(models, p) c(1, 2, p)))
