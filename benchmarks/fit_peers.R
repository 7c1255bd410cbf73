# rpart and C50 for fit.py: TABLE FOLDS REPEATS (rpart CP SURROGATES | C50 TRIALS)
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[4]
settings <- as.numeric(arguments[-(1:4)])
if (!requireNamespace(peer, quietly = TRUE)) {
  message("R lacks the package ", peer)
  quit(status = 3)
}

table <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
folds <- table$fold
table <- table[-1]
names(table)[ncol(table)] <- "target"
table$target <- factor(as.integer(factor(table$target)))

fit <- function(rows) {
  if (peer == "C50") {
    return(C50::C5.0(rows[-ncol(rows)], rows$target, trials = settings[1]))
  }
  rpart::rpart(target ~ ., rows, cp = settings[1], maxsurrogate = settings[2], maxcompete = 0, xval = 0)
}

invisible(fit(table[seq(1, nrow(table), 50), ]))
for (fold in seq_len(as.integer(arguments[2])) - 1) {
  rows <- table[folds != fold, ]
  held <- table[folds == fold, ]
  times <- c()
  for (again in seq_len(as.integer(arguments[3]))) {
    times <- c(times, sum(system.time(model <- fit(rows))[1:2]))
  }
  leaves <- if (peer == "C50") sum(model$size) else sum(model$frame$var == "<leaf>")
  right <- sum(predict(model, held, type = "class") == held$target)
  cat(sprintf("[%f, %d, %d, %d]\n", median(times), as.integer(leaves), right, nrow(held)))
}
