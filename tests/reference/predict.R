# The model's options, then `--` and those of predict. The first eight rows of the training data are predicted.
prediction <- function(command, m, rows, errors = classical, level = 0.95, weights = 1, back = NULL) {
  rows <- rows[1:8, ]; e <- errors(m); X <- model.matrix(m)[1:8, ]
  fitted <- predict(m, rows); error <- sqrt(rowSums(X %*% e$V * X)); wide <- sqrt(error^2 + sigma(m)^2 / weights)
  t <- qt((1 + level) / 2, e$df)
  table <- list(fitted = fitted, conf_low = fitted - t * error, conf_high = fitted + t * error,
                pred_low = fitted - t * wide, pred_high = fitted + t * wide)
  if (!e$robust) stopifnot(all.equal(table$pred_low, predict(m, rows, interval = "prediction", level = level, weights = weights)[, "lwr"]))
  if (length(back)) table <- c(table, setNames(lapply(table, back), paste0(names(table), "_original")))
  case(paste("predict", command), list(rows = c(table, list(std_error = error))))
}

prediction("data.csv -f 'y ~ poly(a, 2) + group*b + offset(c)' --weights w -- --weights w",
           lm(y ~ poly(a, 2, raw = TRUE) + group * b + offset(c), data, weights = w), data, weights = data$w[1:8])
m <- lm(y ~ a + group, data, weights = w)
prediction("data.csv -y y -x a group --weights w -- --weights 2.5 --level 0.8", m, data, level = 0.8, weights = 2.5)
prediction("data.csv -y y -x a group --weights w --cluster b --", m, data, clustered(data$b))
prediction("state_crime.csv -f 'log2(murder) ~ poverty' --se hc3 -- --level 0.99", lm(log2(murder) ~ poverty, crime), crime, hc(3), 0.99, back = function(x) 2^x)
prediction("state_crime.csv -f 'log1p(murder) ~ poverty' --", lm(log1p(murder) ~ poverty, crime), crime, back = expm1)
prediction("state_crime.csv -f 'sqrt(murder) ~ poverty' -- --level 0.999", lm(sqrt(murder) ~ poverty, crime), crime, level = 0.999, back = function(x) pmax(x, 0)^2)
