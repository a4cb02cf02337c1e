# The functions of the package. man/heaptally.Rd describes them.

mark <- function(name) invisible(.Call(C_mark, name))

snapshot <- function(name = NULL) invisible(.Call(C_snapshot, name))

context <- function(name, expr) {
  .Call(C_enter_context, name)
  on.exit(.Call(C_leave_context))
  expr
}

state <- new.env()
state$count <- 0L

find_command <- function() {
  command <- Sys.which(getOption("heaptally.command", "heaptally"))
  if (!nzchar(command)) {
    stop("the heaptally command is not on the PATH; options(heaptally.command = FILE) names it", call. = FALSE)
  }
  unname(command)
}

# Returns the lines of the command's output.
run_command <- function(...) {
  errors <- tempfile()
  on.exit(unlink(errors))
  lines <- suppressWarnings(system2(find_command(), shQuote(c(...)), stdout = TRUE, stderr = errors))
  if (!is.null(attr(lines, "status"))) stop(paste(readLines(errors), collapse = "\n"), call. = FALSE)
  lines
}

# The peak is the sum of what all stacks held at that moment.
read_peak <- function(path, selectors) {
  stacks <- run_command("export", path, "--format", "folded", selectors)
  sum(as.numeric(sub(".* ", "", stacks, useBytes = TRUE)))
}

record <- function(expr, output = tempfile(fileext = ".tally")) {
  path <- path.expand(output)
  if (!startsWith(path, "/")) path <- file.path(getwd(), path)
  command <- find_command()
  if (.Call(C_is_recording)) {
    # Within a longer recording, a context tells this expression's allocations from the others.
    state$count <- state$count + 1L
    name <- sprintf("record-%d-%d", Sys.getpid(), state$count)
    value <- context(name, expr)
    saved <- run_command("ctl", Sys.getpid(), "snapshot")
    if (!file.copy(saved, path, overwrite = TRUE)) stop("cannot write ", path, call. = FALSE)
    selectors <- c("--context", name, "--metric", "own_peak")
    section <- "sites"
  } else {
    collector <- .Call(C_start_recording, command, path)
    value <- tryCatch(expr, finally = .Call(C_stop_recording, collector))
    selectors <- c("--metric", "peak")
    section <- "summary"
  }
  structure(class = "heaptally_recording", list(
    value = value, peak = read_peak(path, selectors), path = path,
    summary = run_command("report", path, "--show", section, selectors)
  ))
}

print.heaptally_recording <- function(x, ...) {
  writeLines(x$summary)
  invisible(x)
}
