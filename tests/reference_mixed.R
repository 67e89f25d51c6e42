# Writes fixtures/visits.csv, and fixtures/mixed.json: what R gives for mixed and generalized least-squares models of it.
# Run from the project's root: Rscript tests/reference_mixed.R   (needs lme4, lmerTest, nlme, mmrm, emmeans, numDeriv)
suppressMessages({library(lmerTest); library(emmeans)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
emm_options(lmer.df = "satterthwaite")

# Patients within sites, seen in five of six weeks by raters who cross both. Visits are missed, and rows are shuffled.
set.seed(7)
d <- expand.grid(week = c(1, 2, 3, 5, 6), patient = 1:48)
d$site <- paste0("s", pmin(ceiling(d$patient / 7), 6)); d$arm <- sample(c("a", "b", "c"), 48, TRUE)[d$patient]
d$rater <- paste0("r", sample(7, 240, TRUE)); d$phase <- c("early", "early", "mid", NA, "mid", "tail")[d$week]
d$x <- round(runif(240, 1, 9), 2); d$w <- round(runif(240, 0.5, 2), 2); d$base <- round(rnorm(240), 2)
by <- function(levels, sd) rnorm(nlevels(factor(levels)), sd = sd)[factor(levels)]
noise <- ave(rnorm(240), d$patient, FUN = function(e) stats::filter(e, 0.45, "recursive")) * c(a = 1, b = 1.6, c = 0.7)[d$arm] * d$x^0.3
d$y <- round(20 + d$x + d$week * (0.4 + (d$arm == "b") / 2) + by(d$patient, 2.5) + by(d$patient, 0.6) * d$week + by(d$site, 3) + by(d$rater, 1.2) + noise, 2)
write.csv(d[sample(240, 205), ], "tests/fixtures/visits.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("tests/fixtures/visits.csv", stringsAsFactors = TRUE); d$patient <- factor(d$patient); d$visit <- factor(d$week)

cases <- list()
case <- function(command, tables) cases[[command]] <<- Filter(length, tables)
for (topic in c("mixed", "gls")) source(sprintf("tests/reference/%s.R", topic))

json <- function(x) {
  if (is.list(x)) return(paste0("{", paste0('"', names(x), '": ', sapply(x, json), collapse = ", "), "}"))
  text <- if (is.character(x)) paste0('"', x, '"') else if (is.logical(x)) tolower(x) else sprintf("%.10g", x)
  paste0("[", paste(ifelse(is.na(x), "null", text), collapse = ", "), "]")
}
writeLines(c("{", paste0('"', names(cases), '": ', sapply(cases, json), collapse = ",\n"), "}"), "tests/fixtures/mixed.json")
