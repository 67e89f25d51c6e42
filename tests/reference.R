# Writes fixtures/reference.json: what R gives for each command named in reference/, and fixtures/faults.csv.
# Run from the project's root: Rscript tests/reference.R   (needs car, sandwich, lmtest, emmeans)
suppressMessages({library(car); library(sandwich); library(lmtest); library(emmeans)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
load <- function(name) read.csv(paste0("sample_data/", name, ".csv"), stringsAsFactors = TRUE)
data <- load("data"); penguins <- load("penguins"); warp <- load("warpbreaks"); crime <- load("state_crime")
longley <- load("longley")

# A case is a command and its tables. A table is a list of columns.
cases <- list()
case <- function(command, tables) cases[[command]] <<- Filter(length, tables)
stack <- function(rows) if (length(rows)) sapply(names(rows[[1]]), function(key) unlist(lapply(rows, `[[`, key), use.names = FALSE), simplify = FALSE)

for (topic in c("fit", "compare", "anova", "select", "diagnose", "predict", "terms")) source(sprintf("tests/reference/%s.R", topic))

json <- function(x) {
  if (is.list(x)) return(paste0("{", paste0('"', names(x), '": ', sapply(x, json), collapse = ", "), "}"))
  text <- if (is.character(x)) paste0('"', x, '"') else if (is.logical(x)) tolower(x) else sprintf("%.13g", x)
  paste0("[", paste(ifelse(is.na(x), "null", text), collapse = ", "), "]")
}
writeLines(c("{", paste0('"', gsub('"', '\\\\"', names(cases)), '": ', sapply(cases, json), collapse = ",\n"), "}"), "tests/fixtures/reference.json")
