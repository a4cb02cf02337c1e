# Fits models to groups of rows, and builds strings and lists: large vectors and many small objects.
set.seed(1)
n <- 60000
rows <- data.frame(group = sample(300, n, TRUE), x = rnorm(n), z = runif(n))
rows$y <- rbinom(n, 1, plogis(rows$x))
fits <- lapply(split(rows, rows$group), function(part) summary(glm(y ~ x + z, binomial, part)))
records <- lapply(seq_len(200000), function(i) list(id = i, name = paste0("row", i)))
cat(length(fits), length(records), "\n")
