// The table of panels, in the order of the side bar.
import type { Panel } from "../widgets";
import { calls } from "./calls";
import { findings } from "./findings";
import { flame } from "./flame";
import { graph } from "./graph";
import { growth } from "./growth";
import { holders } from "./holders";
import { globals } from "./layout";
import { leaks } from "./leaks";
import { contexts, processes, ranks, threads } from "./members";
import { overview } from "./overview";
import { pages } from "./pages";
import { shapes } from "./shapes";
import { inspectedSizes, sites } from "./sites";
import { source } from "./source";

export const PANELS: Panel[] = [
	overview,
	findings,
	flame,
	sites,
	calls,
	graph,
	source,
	holders,
	leaks,
	shapes,
	inspectedSizes,
	growth,
	pages,
	globals,
	processes,
	threads,
	contexts,
	ranks,
];
