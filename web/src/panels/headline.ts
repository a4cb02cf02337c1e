// The tiles above the overview: the peaks and the totals. Each leads to its metric.
import type { Figure } from "../answers";
import { offline } from "../ask";
import { type Child, h } from "../dom";
import { type Unit, counted, figureIn, number, share, size, time } from "../format";
import type { Scope } from "../scope";
import { type Selection, link } from "../state";
import { figure, scopeNote } from "../widgets";

interface Tile {
	metric: string;
	scope: Scope;
	title: string;
	value: Figure;
	unit: Unit;
	detail: Child;
}

function tile({ metric, scope, title, value, unit, detail }: Tile): Child {
	return h(
		"a.tile",
		{ href: link({ ...scope.changes, metric }), "data-tile": metric },
		h("span", {}, title),
		figure(value, unit),
		h("small", {}, detail),
		scopeNote(scope.meeting("metric")),
	);
}

async function residentTile(selection: Selection): Promise<Tile | undefined> {
	const { run } = selection;
	if (!selection.isHeap || !run.resident) return undefined;
	const { peak, peak_time: peakTime, limit } = run.resident;
	const scope = selection.scope("processes");
	const common = { metric: "resident", scope, unit: "bytes" as const, title: "Peak in RAM" };
	if (run.is_inspection) return { ...common, title: "In RAM", value: peak, detail: "when inspected" };
	if (!selection.made.some((choice) => choice === "process" || choice === "rank")) {
		const detail = [
			`at ${time(run, peakTime)}`,
			run.processes.length > 1 && ", all processes",
			limit > 0 && ` · ${share(peak, limit)} of the limit`,
		];
		return { ...common, value: peak, detail };
	}
	const [only, other] = (await scope.section("resident")).resident?.processes ?? [];
	if (only && !other) return { ...common, value: only.peak, detail: `of process ${only.pid} alone` };
	const value = (await scope.ask("ledgers")).peak?.total ?? 0;
	return { ...common, title: "Share of the peak in RAM", value, detail: `at ${time(run, peakTime)}` };
}

async function peakTile(selection: Selection, unit: Unit, runPeak: Figure): Promise<Tile> {
	const { run, resource, isHeap, isFiltered } = selection;
	if (selection.metric.name === "own_peak") {
		const scope = selection.scope("all");
		const { total } = await scope.ask("totals");
		const detail = selection.isRanged ? "within the window" : "of what is selected";
		return { metric: "own_peak", scope, title: "Own peak", value: total, unit, detail };
	}
	const title = isHeap ? "Heap peak" : "Most at once";
	return {
		metric: "peak",
		scope: selection.scope("filters"),
		title: isFiltered ? `Share of the ${title.toLowerCase()}` : title,
		value: runPeak,
		unit,
		detail: `at ${time(run, resource.peak_time)}`,
	};
}

export async function headline(selection: Selection): Promise<Child> {
	const { resource, isHeap } = selection;
	const scope = selection.scope("window");
	const [{ heap }, resident] = await Promise.all([scope.section("heap"), residentTile(selection)]);
	const unit = resource.sized ? "bytes" : "count";
	const calls = figureIn(heap, "calls");
	const countsBlocks = !!heap.calls || !heap.bytes; // Massif's files count none.
	const plain = (metric: string, title: string, detail: string): Tile => {
		const value = figureIn(heap, metric);
		return { metric, scope, title, value, unit: selection.unitOf(selection.metricNamed(metric)), detail };
	};
	if (selection.run.is_inspection)
		return [
			resident,
			plain("unfreed", "Heap in use", `in ${counted(heap.unfreed_blocks ?? 0, "block")}`),
		].map((each) => each && tile(each));
	const tiles: (Tile | false | undefined)[] = [
		resident,
		!selection.hasTimeline && plain("live", "In use", "when the file was written"),
		plain("touched", "Memory touched", "by page faults"),
		plain("samples", "Samples", `of ${resource.name}`),
		plain("period", "Period", "events, or nanoseconds for a clock"),
		await peakTile(selection, unit, figureIn(heap, "peak")),
		countsBlocks && {
			metric: "calls",
			scope,
			title: isHeap ? "Allocations" : "Made",
			value: calls,
			unit: "count",
			detail: "temporary" in heap && `${share(figureIn(heap, "temporary"), calls)} temporary`,
		},
		resource.sized && {
			metric: "bytes",
			scope,
			title: selection.isRanged && !offline ? "Allocated in the window" : "Allocated in all",
			value: figureIn(heap, "bytes"),
			unit,
			detail: countsBlocks && `${size((heap.bytes ?? 0) / (number(calls) || 1))} on average`,
		},
		{
			metric: "unfreed",
			scope,
			title: "Unfreed at the end",
			value: figureIn(heap, "unfreed"),
			unit,
			detail:
				isHeap && countsBlocks
					? `in ${counted(heap.unfreed_blocks ?? 0, "block")}`
					: "when their process ended",
		},
	];
	// Another tool's file has only some of the metrics.
	const isKnown = ({ metric }: Tile): boolean =>
		["resident", "own_peak", ...resource.metrics].includes(metric);
	return tiles.map((each) => each && isKnown(each) && tile(each));
}
