// The table of panels, in the order of the side bar.
import type { Panel } from "../widgets";
import { calls } from "./calls";
import { flame } from "./flame";
import { graph } from "./graph";
import { contexts, processes, ranks, threads } from "./members";
import { overview } from "./overview";
import { pages } from "./pages";
import { sites } from "./sites";
import { source } from "./source";

export const PANELS: Panel[] = [
	overview,
	flame,
	sites,
	calls,
	graph,
	source,
	pages,
	processes,
	threads,
	contexts,
	ranks,
];
