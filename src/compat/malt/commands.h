/// The entry points of the commands that stand in for the MALT profiler's.
#pragma once

int malt_main(int argc, char **argv);
int malt_python_main(int argc, char **argv);
/// What a preloaded libmalt.so starts in place of `heaptally collect PID`.
int malt_preload_main(int argc, char **argv);
int malt_webview_main(int argc, char **argv);
