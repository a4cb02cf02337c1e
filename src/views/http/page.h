/// The page's script and style sheet, which the build makes from web/ and puts in the program.
#pragma once

#include <stdbool.h>
#include <stdio.h>

/// Both are empty in a build without the web view. Neither holds the tag that would end it inside a page.
extern const char web_script[], web_style[];

static inline bool web_is_built(void)
{
	return *web_script;
}

/// How every page starts, up to where its styles and scripts go.
extern const char web_head[];
