// All that the page shows follows from the part of its address after the #, so links and Back work.
import type { Label, Metric, Moment, Resource, Run } from "./answers";
import { type Parameters, canAsk, offline } from "./ask";
import { type Unit, time } from "./format";
import { type ChoiceName, FILTERS, type Level, Scope } from "./scope";

function read(): URLSearchParams {
	return new URLSearchParams(location.hash.slice(1));
}

export function get(name: string): string | undefined {
	return read().get(name) || undefined;
}

export function getAll(name: string): string[] {
	return read().getAll(name);
}

/** The present address with these changes. `undefined` removes a setting. */
export function link(changes: Parameters): string {
	const search = read();
	// Tables are in the order of the metric, so a new metric ends any order that was chosen by hand.
	if ("metric" in changes && changes.metric !== get("metric"))
		for (const name of [...search.keys()]) if (name.startsWith("sort-")) search.delete(name);
	for (const [name, values] of Object.entries(changes)) {
		search.delete(name);
		for (const value of [values ?? []].flat()) if (value) search.append(name, value);
	}
	return `#${search.toString()}`;
}

export function go(changes: Parameters): void {
	location.hash = link(changes);
}

/** For a change that the page has shown already, and that is not worth a step of Back. */
export function note(changes: Parameters): void {
	history.replaceState(null, "", link(changes));
}

/** Positions that are not worth a place in the address, such as a scroll. They outlast a new save of the profile. */
export const positions = new Map<string, number>();
addEventListener("hashchange", () => positions.clear());

let viewed: Run | undefined;

/** The changes that lead to more about a function. An inspection has sizes in their place, and no callers. */
export function aboutFunction({ key, name }: Label): Parameters {
	if (!viewed?.is_inspection) return { panel: "calls", function: key };
	return viewed.holders ? choosing({ held: name }) : { panel: "sites" };
}

/** The changes that choose one holder, type or allocating line in the panel of holders, in place of any other. */
export function choosing(choice: { holder?: string; type?: string; held?: string }): Parameters {
	return { panel: "holders", holder: undefined, type: undefined, held: undefined, ...choice };
}

function hasOwnPeaks(run: Run, resource: Resource): boolean {
	return run.has_history && resource.default_timed_metric === "live";
}

/** Starts from the command line's selectors, unless the address says otherwise. */
export function begin(run: Run): void {
	if (location.hash) return;
	const search = new URLSearchParams();
	for (const [name, value] of run.start) {
		if (name === "metric") search.set(name, value.toLowerCase());
		else if (name !== "resource") search.append(name, value);
		else {
			const resource = run.resources.slice(1).find((r) => r.name.toLowerCase() === value.toLowerCase());
			if (resource) search.set(name, resource.name);
		}
	}
	const has = (...names: string[]): boolean => names.some((name) => search.has(name));
	if (!has("metric", "at", "from", "to")) {
		const resource =
			run.resources.find(({ name }) => name === search.get("resource")) ?? run.resources[0];
		if (has("process", "rank", "context") && hasOwnPeaks(run, resource)) search.set("metric", "own_peak");
		// As `diff` does.
		else if (run.baseline && resource.default_metric === "resident")
			search.set("metric", run.is_inspection ? "unfreed" : "peak");
	}
	if (run.baseline) {
		search.set("panel", run.is_inspection && run.holders ? "holders" : "flame");
		search.set("baseline", "1");
	}
	if (search.toString()) history.replaceState(null, "", `#${search.toString()}`);
}

/** The question that the address asks of a run. */
export class Selection {
	readonly resource: Resource;
	readonly metric: Metric;
	readonly at = get("at");
	readonly from = get("from");
	readonly to = get("to");
	/** All of it as a question. A file has its filters built in. Panels ask through `scope`. */
	readonly parameters: Parameters = { resource: get("resource") };

	constructor(readonly run: Run) {
		viewed = run;
		this.resource = run.resources.find(({ name }) => name === get("resource")) ?? run.resources[0];
		const timed = this.at ?? this.from ?? this.to;
		const usual = timed ? this.resource.default_timed_metric : this.resource.default_metric;
		const wanted = get("metric") ?? usual;
		this.metric = this.metricNamed(wanted === "own_peak" && !this.hasOwnPeak ? usual : wanted);
		if (this.metric.name === "live" && !timed && this.hasTimeline) this.at = "end";
		if (!offline) for (const name of FILTERS) this.parameters[name] = getAll(name);
		const { at, from, to } = this;
		Object.assign(this.parameters, { metric: this.metric.name, at, from, to });
	}

	/** The part of the selection that a figure can follow. */
	scope(level: Level): Scope {
		return Scope.of(this, level);
	}

	/** The choices that differ from what the page shows by itself. */
	get made(): ChoiceName[] {
		const members = (["process", "rank", "thread", "context"] as const).filter(get);
		// Choosing a time brings these metrics with it.
		const usual = [this.resource.default_metric, "live", ...(this.isRanged ? ["own_peak"] : [])];
		const candidates: (ChoiceName | false)[] = [
			!usual.includes(this.metric.name) && "metric",
			!!this.at && "moment",
			this.isRanged && "window",
			...members,
			FILTERS.filter(get).length > members.length && "filter",
		];
		return candidates.filter((choice) => choice !== false);
	}

	/** An unknown one is left for the server to refuse, which names those that there are. */
	metricNamed(name: string): Metric {
		const unknown = { name, summary: "", heading: name, counts: false, at: false, window: false };
		return this.run.metrics.find((metric) => metric.name === name) ?? unknown;
	}

	unitOf(metric: Metric): Unit {
		return metric.counts || !this.resource.sized ? "count" : "bytes";
	}

	get unit(): Unit {
		return this.unitOf(this.metric);
	}

	get isHeap(): boolean {
		return this.resource.is_heap;
	}

	/** False for another tool's file that has only totals, and neither a peak nor moments. */
	get hasTimeline(): boolean {
		return this.resource.peak !== undefined && !this.run.is_inspection;
	}

	get isFiltered(): boolean {
		return FILTERS.some((name) => getAll(name).length);
	}

	get isRanged(): boolean {
		return !!(this.from ?? this.to);
	}

	/** Whether it is a part of the run, whose peak need not be that of the whole. */
	get hasOwnPeak(): boolean {
		return (this.isRanged || this.isFiltered) && hasOwnPeaks(this.run, this.resource);
	}

	/** The metrics that can be chosen. A running program has some of them only at its snapshots. */
	get metrics(): Metric[] {
		const { metrics, measured } = this.resource;
		const first = ["own_peak", "peak", "resident"];
		return this.run.metrics
			.filter(({ name }) =>
				name === "own_peak" ? this.hasOwnPeak : metrics.includes(name) || measured[name]?.length,
			)
			.filter((metric) => !this.isRedundant(metric))
			.filter((metric) => metric.name === "live" || this.canShow(this.withMetric(metric)))
			.sort((a, b) => first.indexOf(b.name) - first.indexOf(a.name));
	}

	/** An inspection has one moment, so its peak and what is live are the same as what is unfreed. */
	isRedundant(metric: Metric): boolean {
		return this.run.is_inspection && ["peak", "live"].includes(metric.name) && metric !== this.metric;
	}

	private canShow(changes: Parameters): boolean {
		const { resource } = this.parameters;
		return canAsk("totals", { resource, ...changes, against: undefined });
	}

	/** The moments that can be chosen, in order of time. A file carries only some. */
	get moments(): Moment[] {
		const peak = { address: "peak", time: this.resource.peak_time, named: false };
		return [...this.run.moments, peak]
			.filter(({ address }) => this.hasTimeline && this.canShow(this.atMoment(address)))
			.sort((a, b) => a.time - b.time);
	}

	/** A tick is known by its time, and any other moment by its name. */
	momentName(address: string): string {
		const moment = this.run.moments.find((candidate) => candidate.address === address);
		return moment && !moment.named && /^\d/.test(address) ? time(this.run, moment.time) : address;
	}

	/** The changes that choose a metric, and keep what it can use of the moments. */
	withMetric(metric: Metric): Parameters {
		const whole: Parameters = { metric: metric.name, at: undefined, from: undefined, to: undefined };
		if (!["live", "peak"].includes(metric.name)) whole.against = undefined;
		const measured = this.resource.measured[metric.name] ?? [];
		const at = get("at");
		if (measured.length && !this.resource.metrics.includes(metric.name)) whole.at = measured.at(-1);
		const kept = { ...whole };
		if (metric.window && this.isRanged) Object.assign(kept, { from: this.from, to: this.to });
		else if (at && (metric.name === "live" || measured.includes(at))) kept.at = at;
		return this.canShow(kept) ? kept : whole;
	}

	atMoment(address: string): Parameters {
		const none = { at: undefined, from: undefined, to: undefined };
		return address === "peak" ? { ...none, metric: "peak" } : { ...none, metric: "live", at: address };
	}

	/** A metric of one moment gives way to the window's own peak, or in a comparison to the window's growth. */
	between(from: string, to: string): Parameters {
		const { metric } = this;
		const isKept = metric.window && (metric.name !== "live" || this.isRanged);
		const compares = get("against") && ["flame", "holders"].includes(get("panel") ?? "");
		const peak = hasOwnPeaks(this.run, this.resource) && !compares ? "own_peak" : "live";
		return { metric: isKept ? metric.name : peak, at: undefined, from, to };
	}

	/** The changes that show one process, thread, context or rank. It may have held nothing at the run's peak. */
	only(filter: string, word: string): Parameters {
		const atPeak = ["resident", "peak"].includes(this.metric.name) && !this.at;
		return {
			[filter]: word,
			...(atPeak && hasOwnPeaks(this.run, this.resource) && { metric: "own_peak" }),
		};
	}
}

/** The changes that drop the metric, the moments, the filters and the zoom. */
export function everything(): Parameters {
	const names = [
		"metric",
		"at",
		"from",
		"to",
		"zoom",
		"against",
		"baseline",
		"swap",
		...(offline ? [] : FILTERS),
	];
	return Object.fromEntries(names.map((name) => [name, undefined]));
}
