/// The scan for --holders that comes before a program takes its data apart.
#pragma once

/// For a hook on a function that shuts a program or a runtime down. The caller is outside its guard. Only a
/// process's first such scan counts.
void teardown_scan(void);
