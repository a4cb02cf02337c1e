// All that the page shows follows from the part of its address after the #, so links and Back work.
import type { Metric, Moment, Resource, Run, Sections } from "./answers";
import { type Parameters, ask, canAsk, offline } from "./ask";
import { type Unit, time } from "./format";

export const FILTERS = ["process", "thread", "rank", "context", "focus", "ignore"];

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
	if (run.start.length) history.replaceState(null, "", `#${search.toString()}`);
}

/** The question that the address asks of a run. */
export class Selection {
	readonly resource: Resource;
	readonly metric: Metric;
	readonly at = get("at");
	readonly from = get("from");
	readonly to = get("to");
	/** Which sites: the resource and the filters. A file has its filters built in. */
	readonly sites: Parameters = { resource: get("resource") };
	/** Those, with the metric and the moments. */
	readonly parameters: Parameters;

	constructor(readonly run: Run) {
		this.resource = run.resources.find(({ name }) => name === get("resource")) ?? run.resources[0];
		const timed = this.at ?? this.from ?? this.to;
		const usual = timed ? this.resource.default_timed_metric : this.resource.default_metric;
		this.metric = this.metricNamed(get("metric") ?? usual);
		if (this.metric.name === "live" && !timed) this.at = "end";
		if (!offline) for (const name of FILTERS) this.sites[name] = getAll(name);
		const { at, from, to } = this;
		this.parameters = { ...this.sites, metric: this.metric.name, at, from, to };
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
		return this.resource === this.run.resources[0];
	}

	get isFiltered(): boolean {
		return FILTERS.some((name) => getAll(name).length);
	}

	/** The moments that can be chosen, in order of time. A file carries only some. */
	get moments(): Moment[] {
		const peak = { address: "peak", time: this.resource.peak_time, named: false };
		return [...this.run.moments, peak]
			.filter(({ address }) => canAsk("totals", { ...this.sites, ...this.atMoment(address) }))
			.sort((a, b) => a.time - b.time);
	}

	/** A tick is known by its time, and any other moment by its name. */
	momentName(address: string): string {
		const moment = this.run.moments.find((candidate) => candidate.address === address);
		return moment && !moment.named && /^\d/.test(address) ? time(this.run, moment.time) : address;
	}

	/** The changes that choose a metric, and keep what it can use of the moments. */
	withMetric(metric: Metric): Parameters {
		const kept: Parameters = { metric: metric.name, at: undefined, from: undefined, to: undefined };
		if (metric.window && this.to) Object.assign(kept, { from: this.from, to: this.to });
		else if (metric.name === "live") kept.at = this.at;
		const changes = canAsk("totals", { ...this.sites, ...kept }) ? kept : { ...kept, to: "", from: "" };
		return ["live", "peak"].includes(metric.name) ? changes : { ...changes, against: undefined };
	}

	atMoment(address: string): Parameters {
		const none = { at: undefined, from: undefined, to: undefined };
		return address === "peak" ? { ...none, metric: "peak" } : { ...none, metric: "live", at: address };
	}

	between(from: string, to: string): Parameters {
		return { metric: this.metric.window ? this.metric.name : "live", at: undefined, from, to };
	}

	/** The part of the selection that tables of whole-run totals follow. */
	get scope(): Parameters {
		return offline || !this.to ? this.sites : { ...this.sites, from: this.from, to: this.to };
	}

	section<S extends keyof Sections>(section: S): Promise<Sections[S]> {
		return ask("report", { ...this.scope, section }) as Promise<Sections[S]>;
	}
}

/** The changes that drop the metric, the moments, the filters and the zoom. */
export function everything(): Parameters {
	const names = ["metric", "at", "from", "to", "zoom", "against", "baseline", ...(offline ? [] : FILTERS)];
	return Object.fromEntries(names.map((name) => [name, undefined]));
}
