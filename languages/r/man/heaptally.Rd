\name{heaptally}
\alias{mark}
\alias{snapshot}
\alias{context}
\alias{record}
\alias{print.heaptally_recording}
\title{Label and Measure Memory Use}
\description{
  \code{mark} names a moment of a recording. \code{snapshot} also measures the resident memory and saves the
  profile so far. \code{context} charges what an expression allocates to a name. These three do nothing unless
  the process is being recorded, as under \command{heaptally run}.

  \code{record} measures an expression. R's functions and small objects are seen only if R was started under
  \command{heaptally run}. Otherwise the figures cover what R takes from \code{malloc}, and the summary says so.
}
\usage{
mark(name)
snapshot(name = NULL)
context(name, expr)
record(expr, output = tempfile(fileext = ".tally"))
}
\arguments{
  \item{name}{A string, which is cut at 255 bytes.}
  \item{expr}{The expression to evaluate.}
  \item{output}{Where to save the profile.}
}
\value{
  \code{context} returns the value of \code{expr}. \code{record} returns a list that prints as its summary:
  \item{value}{The value of \code{expr}.}
  \item{peak}{The most bytes that the heap held at once, of those that \code{expr} allocated.}
  \item{path}{The profile.}
  \item{summary}{Lines of text.}
}
\examples{
mark("before")
x <- context("load", numeric(1e6))
}
