// What src/views/http answers on each topic.

/** Exact, or an estimate and its error. */
export type Figure = number | [number, number];

export interface Label {
	name: string;
	file: string;
	line: number;
	module: string;
	language: string;
	/** Its name is a module and an offset. */
	unnamed: boolean;
	/** These identify the function's name, the function in its file, and the line, in every profile. */
	nameKey: string;
	key: string;
	lineKey: string;
}

export type LabelRow = [number, string, string, number, string, number, number, number, number, number];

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
	tracked: boolean;
	is_heap: boolean;
	/** Absent for perf's samples and for heap dumps. */
	peak?: Figure;
	peak_time: number;
	default_metric: string;
	/** With a moment or a window. */
	default_timed_metric: string;
	metrics: string[];
	/** For each metric that is known at some moments only, their addresses. */
	measured: Partial<Record<string, string[]>>;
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
	has_heap: boolean;
	has_history: boolean;
	/** It has one moment, which stands for both the peak and the end. */
	is_inspection: boolean;
	wanted_leaks: boolean;
	has_shapes: boolean;
	has_resizes: boolean;
	has_stacks: boolean;
	has_globals: boolean;
	start: [string, string][];
	/** The moments at which types and holders were read, and the one to show unless another is chosen. */
	holders?: { moments: string[]; usual: string };
	resident?: {
		peak: number;
		peak_time: number;
		limit: number;
		footprint: number | null;
		footprint_time?: number;
		footprint_untraced?: number;
		ram_files: RamFile[];
		cgroup: Record<string, number> | null;
		has_heaps: boolean;
		parts: { key: string; text: string }[];
	};
}

/** Shared memory or a file in RAM that the job filled. */
export interface RamFile {
	kind: "tmpfs" | "memfd" | "sysv" | "anonymous";
	name: string;
	unmapped: number;
	pid: number;
	command: string;
	function: string | null;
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
	lines: boolean;
	by_file: boolean;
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
	lazy_free: number;
	uncollected: number;
	garbage: number;
	copied: number;
	/** The name of the part `kept`, with that of the allocator. */
	kept_text: string;
	estimated: boolean;
	parts: number[];
}

export interface Owner {
	function: string;
	file: string | null;
	line: number | null;
	resident: number;
	resident_error?: number;
	part: string;
	note?: string;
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
	/** With live blocks, also their number, and of the one that pins most its label, size and what it pins. */
	tiles: [used: number, kept: number, blocks?: number, label?: number, bytes?: number, pinned?: number][];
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

/** The blocks of one class of sizes or lifetimes. */
export type ClassRow = [index: number, calls: number, bytes: number];

export interface Shapes {
	label: number;
	estimated: boolean;
	calls: number;
	bytes: number;
	freed_elsewhere: number;
	median_size: number;
	median_lifetime: number;
	sizes: ClassRow[];
	lifetimes: ClassRow[];
	/** The lifetimes within each class of sizes. */
	grid: Record<number, ClassRow[]>;
}

export interface Growth {
	label: number;
	origin: number;
	calls: number;
	buffers: number;
	moved: number;
	copied: number;
	grown: number;
	sizes: ClassRow[];
}

export interface Finding {
	kind: string;
	label: number;
	evidence: string;
	remedy: string;
	/** The path of the holder that grew, and the snapshots between which it did. */
	holder?: string;
	from?: string;
	to?: string;
}

export interface Amount {
	bytes: number;
	blocks: number;
}

export interface Holder extends Amount {
	kind: string;
	name: string;
	module?: string;
	function: string;
}

/** A path of members, with what it retains. Row 0 is the whole heap, and a parent comes before its children. */
export interface HolderRow extends Amount {
	parent: number;
	path: string;
	/** What its path adds to that of its parent. */
	step: string;
	kind: string;
	file: string;
	line: number;
	shared: number;
	/** The other paths to its shared bytes, each on a line. */
	sharers: string;
}

export interface TypeRow extends Amount {
	name: string;
	evidence: string;
	retained: number;
}

/** Blocks that a holder retains, and none within it. Type 0 and label 0 stand for several. */
export type HeldPart = [holder: number, type: number, label: number, bytes: number, blocks: number];

export interface HeldChange {
	old: number;
	new: number;
	change: number;
	/** One side has no row for it, and may have had up to this many bytes. */
	change_error?: number;
}

interface HeapReading {
	when: string;
	limits: string;
	total: number;
}

export interface Unreleased {
	id: string;
	kind: string;
	text: string;
	count: number;
	bytes: number;
	pid: number;
	entry?: string;
	function?: string;
}

export interface Stack {
	tid: number;
	name: string;
	deepest: number | null;
	resident: number | null;
	limit: number | null;
	seen: number;
	instrumented: boolean;
	functions: { function: string; file: string; line: number; frames: number; bytes: number }[];
}

export interface Variable {
	name: string;
	file: string;
	line: number;
	bytes: number;
	resident: number | null;
	thread_local: boolean;
}

export interface Binary {
	binary: string;
	bytes: number;
	resident: number | null;
	thread_local: number;
	variables: Variable[];
}

/** The sections of `report --json`. */
export interface Sections {
	heap: { heap: Totals };
	resident: { resident: { processes: { pid: number; peak: number; oom_killed: boolean }[] } | null };
	layout: { stacks?: Stack[]; globals?: Binary[] };
	ranks: { ranks: { rank: number; host: string; heap: Totals; resident: { peak: number } }[] };
	processes: { processes: Process[] };
	threads: { threads: { tid: number; pid: number; name: string; heap: Totals }[] };
	contexts: { contexts: { name: string; heap: Totals }[] };
}

export interface Side {
	window: string;
	total: Figure;
	warnings: string[];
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
	changes: {
		old: Side;
		new: Side;
		/** The modules that differ between the sides. */
		rebuilt: string[];
		functions: { name: string; label: number; old: Figure; new: Figure }[];
		omitted: number;
	};
	search: { total: Figure; paths: number[][]; more: boolean };
	/** The chosen metric for each row of these sections. */
	members: Record<"processes" | "threads" | "contexts" | "ranks", Figure[]>;
	leftovers: { leftovers?: Unreleased[]; places: number[] };
	functions: { functions: Share[]; omitted: number; neighbours: number; calls: Call[] };
	graph: { functions: Share[]; calls: Call[] };
	lines: { files: Share[]; files_omitted: number; lines: Share[]; lines_omitted: number };
	source: { path: string; guessed: boolean; newer: boolean; text: string };
	ledgers: { owners: Owner[]; peak?: Ledger; end?: Ledger; moments: Record<string, Ledger> };
	heaps: { heaps: Heap[]; omitted: number };
	/** The first place is all of them together. */
	shapes: { shortest_lifetime: number; unfreed_class: number; places: Shapes[] };
	growth: { places: Growth[]; omitted: number };
	leaks: {
		classes: (Ranking & { key: string; heading: string })[];
		holder_places?: number[];
		leaks?: {
			suppressed: Amount;
			unscanned: Amount;
			suppressions: { name: string }[];
			holders: Holder[];
			holders_omitted: number;
		};
	};
	holders: HeapReading & {
		/** Only some stacks are selected, so what a type retains is unknown. */
		narrowed: boolean;
		/** The lines come from samples. */
		estimated: boolean;
		holders: HolderRow[];
		/** The holders that tell most, each with the type that it is full of and the number of those. */
		main: { holder: number; type: number; blocks: number }[];
		types: TypeRow[];
		parts: HeldPart[];
	};
	holder_changes: {
		old: HeapReading;
		main: string[];
		holders: (HeldChange & { path: string })[];
		types: (HeldChange & { name: string })[];
	};
	findings: { findings: Finding[] };
	report: object;
}
