// What src/views/http answers on each topic.

/** Exact, or an estimate and its error. */
export type Figure = number | [number, number];

export interface Label {
	name: string;
	file: string;
	line: number;
	module: string;
	language: string;
	/** These identify the function, and the line, in every profile. */
	key: string;
	lineKey: string;
}

export type LabelRow = [number, string, string, number, string, number, number, number, number];

export interface Metric {
	name: string;
	summary: string;
	heading: string;
	counts: boolean;
	at: boolean;
	window: boolean;
}

export interface Resource {
	name: string;
	description: string;
	sized: boolean;
	peak: Figure;
	peak_time: number;
	metrics: string[];
}

export interface Moment {
	address: string;
	time: number;
	named: boolean;
}

export interface Run {
	command: string;
	exit: number | null;
	seconds: number;
	complete: boolean;
	host: string;
	started: number;
	time_unit: "seconds" | "calls" | "bytes";
	sample_bytes: number;
	file: string;
	baseline: string;
	metrics: Metric[];
	resources: [Resource, ...Resource[]];
	moments: Moment[];
	processes: { pid: number; name: string; rank: number; host: string }[];
	thread_count: number;
	context_count: number;
	start: [string, string][];
	resident?: {
		peak: number;
		peak_time: number;
		limit: number;
		has_heaps: boolean;
		parts: { key: string; text: string }[];
	};
}

/** The last layer, which has no name, is all the rest. */
export interface Layer {
	label?: number;
	name?: string;
	at_peak: number;
	figures: number[];
}

export interface Ranking {
	total: Figure;
	rest: Figure;
	rest_count: number;
	places: { label: number; figure: Figure; other?: Figure; asked?: Figure; via: number[] }[];
}

/** In columns. Each node is followed by its descendants. */
export interface Tree {
	max_depth: number;
	whole?: Figure;
	label: number[];
	depth: number[];
	joined: number[];
	total: Figure[];
	other?: Figure[];
}

export interface Share {
	label: number;
	self: Figure;
	total: Figure;
}

export interface Call {
	caller: number;
	callee: number;
	figure: Figure;
	indirect?: boolean;
}

export interface Ledger {
	time: number;
	pid: number;
	total: number;
	returnable: number;
	estimated: boolean;
	parts: number[];
}

export interface Heap {
	pid: number;
	kind: string;
	start: string;
	bytes: number;
	tile_bytes: number;
	used: number;
	kept: number;
	returnable: number;
	tiles: [used: number, kept: number][];
}

/** Metrics under their names, as in `report --json`. An estimate NAME has NAME_error beside it. */
export type Totals = Partial<Record<string, number>>;

export interface Process {
	pid: number;
	parent: number;
	command: string;
	exit: number | null;
	recorded: boolean;
	rank?: number;
	merged?: number;
	start: number;
	end: number;
	heap: Totals;
}

/** The sections of `report --json`. */
export interface Sections {
	heap: { heap: Totals };
	processes: { processes: Process[] };
	threads: { threads: { tid: number; pid: number; name: string; heap: Totals }[] };
	contexts: { contexts: { name: string; heap: Totals }[] };
}

export interface Topics {
	run: Run;
	labels: object;
	timeline: { estimated: boolean; layers?: Layer[]; heap?: number[]; rss?: number[] };
	totals: {
		window: string;
		from: number;
		to: number;
		total: Figure;
		caveats: { gravity: "warning" | "not seen" | "note"; text: string }[];
	};
	ranking: Ranking;
	sites: {
		columns: { metric: string; total: Figure }[];
		places: { label: number; figures: Figure[] }[];
		omitted: number;
	};
	tree: Tree;
	functions: { functions: Share[]; omitted: number; neighbours: number; calls: Call[] };
	graph: { functions: Share[]; calls: Call[] };
	lines: { files: Share[]; files_omitted: number; lines: Share[]; lines_omitted: number };
	source: { path: string; guessed: boolean; newer: boolean; text: string };
	ledgers: { peak?: Ledger; end?: Ledger; moments: Record<string, Ledger> };
	heaps: { heaps: Heap[]; omitted: number };
	report: object;
}
