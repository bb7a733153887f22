# Quantile regression by R's quantreg, with its method for many rows, or `fn` for a single wide fit.
# Arguments: the table, the number of folds, the level, a factor on the error, and repeats.
suppressMessages(library(quantreg))
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.delim(arguments[1], colClasses = "numeric"))
settings <- as.numeric(arguments[-1])
x <- table[, -ncol(table)]
y <- table[, ncol(table)]
level <- settings[2]
fold <- sort(rep_len(seq_len(settings[1]), nrow(x)))
method <- if (nrow(x) > 100 * ncol(x)) rq.fit.pfn else rq.fit.fnb

fit <- function(k) {
  kept <- fold != k | settings[1] == 1
  coefficients <- suppressWarnings(method(x[kept, ], y[kept], level))$coefficients
  residuals <- (y - x %*% coefficients)[kept]
  settings[3] * mean(residuals * (level - (residuals < 0)))
}
set.seed(1)
seconds <- numeric()
for (i in seq_len(settings[4])) {
  seconds[i] <- system.time(answers <- sapply(seq_len(settings[1]), fit))[["elapsed"]]
}
answers <- paste(format(answers, digits = 15), collapse = ", ")
cat(sprintf('{"seconds": %f, "answers": [%s]}\n', median(seconds), answers))
