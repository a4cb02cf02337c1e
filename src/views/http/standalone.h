/// Writes the web view as one HTML file, which embeds the answers to the requests that the page is likely to
/// make.
#pragma once

#include "views/http/viewed_profile.h"

#include <stdio.h>

/// Told how far the work has come.
typedef void standalone_progress(size_t done, size_t count, void *context);

/// `asked` is the query of `viewed->selection`. The caller checks the stream.
void standalone_write(const struct viewed_profile *viewed, const struct query *asked, FILE *out,
		      standalone_progress *progress, void *context);
