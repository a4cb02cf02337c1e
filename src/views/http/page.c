/// Embeds the web view's script and style sheet in the program.
#include "views/http/page.h"

const char web_head[] = "<!doctype html>\n"
			"<html lang=\"en\">\n"
			"<meta charset=\"utf-8\">\n"
			"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
			"<title>heaptally</title>\n"
			"<link rel=\"icon\" href=\"data:image/svg+xml,"
			"%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E"
			"%3Cpath fill='%232b6cde' d='M1 9h4v6H1zm5-8h4v14H6zm5 5h4v9h-4z'/%3E%3C/svg%3E\">\n";

#ifdef WEB_FOLDER
#define EMBED(symbol, file) \
	__asm__(".pushsection .rodata\n" \
		".globl " #symbol "\n" #symbol ":\n" \
		".incbin \"" WEB_FOLDER "/" file "\"\n" \
		".byte 0\n" \
		".popsection")
EMBED(web_script, "app.js");
EMBED(web_style, "app.css");
#else
const char web_script[] = "", web_style[] = "";
#endif
