# Prints the seconds that ranger takes for one regression forest: the median of three rounds of a second or more.
# Arguments: a file of doubles (by column, the class last), rows, features, trees, importance, threads.
args <- commandArgs(trailingOnly = TRUE)
rows <- as.integer(args[2])
features <- as.integer(args[3])
cells <- matrix(readBin(args[1], "double", rows * (features + 1)), rows)
x <- cells[, seq_len(features), drop = FALSE]
colnames(x) <- paste0("x", seq_len(features))
classes <- cells[, features + 1] + 1

grow <- function() {
  scores <- qnorm(sort(runif(max(classes))))
  ranger::ranger(
    x = x, y = scores[classes], num.trees = as.integer(args[4]), min.node.size = 5, importance = args[5],
    write.forest = args[5] != "none", num.threads = as.integer(args[6]), verbose = FALSE
  )
}

round_time <- function() {
  started <- proc.time()[["elapsed"]]
  forests <- 0
  repeat {
    grow()
    forests <- forests + 1
    elapsed <- proc.time()[["elapsed"]] - started
    if (elapsed >= 1) return(elapsed / forests)
  }
}

set.seed(1)
invisible(loadNamespace("ranger"))
cat(median(replicate(3, round_time())))
