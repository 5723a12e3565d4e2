# bnlearn's side of data.py: prints the seconds for two fits and two iterations of hard EM, then the tables.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
graph <- model2network(arguments[1])
complete <- read.csv(arguments[2], colClasses = "factor")
blanked <- read.csv(arguments[3], colClasses = "factor", na.strings = "")
for (node in names(complete)) blanked[[node]] <- factor(blanked[[node]], levels(complete[[node]]))

seconds <- function(call) {
  start <- Sys.time()
  call()
  as.numeric(Sys.time() - start, units = "secs")
}
fit <- function() bn.fit(graph, complete, method = "mle")
strings <- lapply(complete, as.character)
from_strings <- function() bn.fit(graph, list2DF(lapply(strings, factor)), method = "mle")
start <- bn.fit(graph, complete[1:1000, ], method = "bayes")
iteration <- function(impute) function() {
  suppressWarnings(bn.fit(graph, blanked, method = "hard-em", impute = impute, fit = "bayes", start = start,
                          max.iter = 1))
}
cat(min(replicate(5, seconds(fit))), min(replicate(5, seconds(from_strings))), "")
cat(seconds(iteration("bayes-lw")), seconds(iteration("parents")), "\n")
fitted <- fit()
for (node in names(complete)) {
  table <- fitted[[node]]$prob
  cat(sprintf("%.17g", sort(table[!is.na(table) & table != 1 / nrow(table)])), "\n")
}
