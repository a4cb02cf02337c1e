// Memory over time. A click chooses a moment for the other panels, and a drag chooses a window.
import uPlot from "uplot";
import type { Layer, Ledger, Moment, Topics } from "./answers";
import { label, offline } from "./ask";
import { type Child, h, onWidth } from "./dom";
import { type Unit, brief, duration, fit, size, terse, time, where } from "./format";
import { type Selection, get, go } from "./state";
import { mix, series, themed } from "./theme";
import { card, hideTip, hint, legend, menu, showTip, swatch, tipRow } from "./widgets";

/** A time at which every layer's figure is known. */
interface Reading {
	moment: Moment;
	figures: number[];
}

interface Chart {
	selection: Selection;
	unit: Unit;
	end: number;
	answer: Topics["timeline"];
	layers: { name: string; colour: string }[];
	readings: Reading[];
	/** Drawn as columns, since they are known at a few moments only. */
	ledgers: Ledger[];
	chosen?: { from: number; to: number };
}

const LEAST_DRAG_PIXELS = 5;
const LEGEND_LETTERS = 120;

function layerName(layer: Layer, layerCount: number): string {
	if (layer.label === undefined) return layer.name ?? "all others";
	const { name, line } = label(layer.label);
	return (
		fit(name, Math.max(30, Math.floor(LEGEND_LETTERS / layerCount))) +
		(line ? ` ${where(label(layer.label))}` : "")
	);
}

/** Layers that would be thinner than a pixel go with the rest. */
function visibleLayers(layers: Layer[]): Layer[] {
	const highest = (layer: Layer): number => layer.figures.reduce((a, b) => Math.max(a, b), layer.at_peak);
	const least = Math.max(...layers.map(highest)) / 200;
	const visible = layers.slice(0, -1).filter((layer) => highest(layer) > least);
	const hidden = layers.filter((layer) => !visible.includes(layer));
	const sum = (of: (layer: Layer) => number): number =>
		hidden.reduce((total, layer) => total + of(layer), 0);
	const figures = layers[0]?.figures.map((_, i) => sum((layer) => layer.figures[i] ?? 0)) ?? [];
	const rest = { at_peak: sum((layer) => layer.at_peak), figures };
	return highest(rest) ? [...visible, rest] : visible;
}

function readingsOf(selection: Selection, layers: Layer[]): Reading[] {
	const { run, resource } = selection;
	const readings = run.moments.map((moment, i) => ({
		moment,
		figures: layers.map(({ figures }) => figures[i] ?? 0),
	}));
	// The end also counts what processes that had ended left unfreed, which was no longer live.
	const hadEnded = readings.length > 2 && !readings.at(-2)?.figures.some(Boolean);
	if (run.processes.length > 1 || hadEnded) readings.pop();
	const peak = { address: "peak", time: resource.peak_time, named: false };
	readings.push({ moment: peak, figures: layers.map((layer) => layer.at_peak) });
	return readings.sort((a, b) => a.moment.time - b.moment.time);
}

function nearest<T>(items: T[], distance: (item: T) => number): T | undefined {
	return items.reduce<T | undefined>(
		(a, b) => (a && Math.abs(distance(a)) <= Math.abs(distance(b)) ? a : b),
		undefined,
	);
}

/** The moment that a click means. The peak and marks attract it from a few pixels away. */
function snap(plot: uPlot, moments: Moment[], left: number): Moment | undefined {
	return nearest(moments, (moment) => {
		const pixels = Math.abs(plot.valToPos(moment.time, "x") - left);
		return moment.named || moment.address === "peak" ? Math.max(pixels - 5, pixels / 100) : pixels + 0.1;
	});
}

function stretchAt(chart: Chart, line: number[] | undefined, x: number): number | undefined {
	return line?.[Math.min(Math.floor((x / chart.end) * line.length), line.length - 1)];
}

/** The readings, joined by straight lines, and the finer lines of the whole heap, on one set of times. */
function plotData(chart: Chart): uPlot.AlignedData {
	const { answer, readings } = chart;
	const fine = answer.heap?.map((_, i, all) => ((i + 0.5) * chart.end) / all.length) ?? [];
	const times = [...new Set([0, chart.end, ...fine, ...readings.map(({ moment }) => moment.time)])];
	times.sort((a, b) => a - b);
	const stacks = chart.layers.map(() => [] as (number | null)[]);
	let next = 0;
	for (const x of times) {
		while ((readings[next]?.moment.time ?? Infinity) < x) next++;
		const after = readings[next];
		const before = readings[next - 1] ?? after;
		const width = after && before ? after.moment.time - before.moment.time : 0;
		const part = width && before ? (x - before.moment.time) / width : 1;
		let sum = 0;
		stacks.forEach((stack, i) => {
			sum += (before?.figures[i] ?? 0) * (1 - part) + (after?.figures[i] ?? 0) * part;
			stack.push(after ? sum : null);
		});
	}
	const lines = [answer.rss, answer.heap].map((line) =>
		times.map((x) => stretchAt(chart, line, x) ?? null),
	);
	// Later series cover earlier ones, and the line of the RSS must stay in sight.
	return [times, ...lines, ...stacks.reverse(), lines[0] ?? []];
}

function drawLedgers(plot: uPlot, chart: Chart): void {
	const { ctx: pen, bbox } = plot;
	const width = 18 * devicePixelRatio;
	for (const ledger of chart.ledgers) {
		const middle = plot.valToPos(ledger.time, "x", true);
		const left = Math.min(Math.max(middle - width / 2, bbox.left), bbox.left + bbox.width - width);
		let sum = 0;
		chart.selection.run.resident?.parts.forEach(({ key }, i) => {
			const bottom = plot.valToPos(sum, "y", true);
			sum += ledger.parts[i] ?? 0;
			pen.fillStyle = themed(`part-${key}`);
			pen.fillRect(left, bottom, width, plot.valToPos(sum, "y", true) - bottom);
		});
	}
}

/** Dims what lies outside the chosen window, and flags the peak, the marks and the chosen moment. */
function drawFlags(plot: uPlot, chart: Chart): void {
	const { ctx: pen, bbox } = plot;
	const { selection, chosen } = chart;
	const pixel = devicePixelRatio;
	const x = (value: number): number => Math.round(plot.valToPos(value, "x", true));
	pen.save();
	if (chosen && chosen.from < chosen.to) {
		pen.fillStyle = themed("surface");
		pen.globalAlpha = 0.68;
		pen.fillRect(bbox.left, bbox.top, x(chosen.from) - bbox.left, bbox.height);
		pen.fillRect(x(chosen.to), bbox.top, bbox.left + bbox.width - x(chosen.to), bbox.height);
		pen.globalAlpha = 1;
	}
	const inRam = selection.metric.name === "resident" && !selection.at ? "RAM peak" : "";
	const flags = [
		...[...new Set(chosen ? [chosen.to, chosen.from] : [])].map((at) => ({
			at,
			text: inRam,
			chosen: true,
		})),
		{ at: selection.resource.peak_time, text: selection.isHeap ? "heap peak" : "peak", chosen: false },
		...selection.run.moments
			.filter(({ named }) => named)
			.map(({ time: at, address }) => ({ at, text: fit(address, 24), chosen: false })),
	];
	pen.font = `500 ${11 * pixel}px ${themed("sans")}`;
	pen.textAlign = "left";
	pen.textBaseline = "alphabetic";
	const taken: [number, number][] = [];
	const [ink, accent] = [themed("muted"), themed("accent")];
	for (const flag of flags) {
		const width = pen.measureText(flag.text).width;
		const left = Math.min(Math.max(x(flag.at) - width / 2, bbox.left), bbox.left + bbox.width - width);
		const fits =
			!!flag.text && taken.every(([a, b]) => left > b + 8 * pixel || left + width < a - 8 * pixel);
		pen.fillStyle = flag.chosen ? accent : ink;
		if (flag.chosen)
			pen.fillRect(x(flag.at) - pixel, bbox.top - 2 * pixel, 2 * pixel, bbox.height + 2 * pixel);
		else
			for (let y = 0; y < (fits ? bbox.height : 1); y += 6 * pixel)
				pen.fillRect(x(flag.at), bbox.top + y, pixel, 3 * pixel);
		if (!fits) continue;
		pen.fillText(flag.text, left, bbox.top - 6 * pixel);
		taken.push([left, left + width]);
	}
	pen.restore();
}

function describe(chart: Chart, moment: Moment): Child {
	const { selection, answer, unit } = chart;
	const figures =
		chart.readings.find((reading) => reading.moment.address === moment.address)?.figures ?? [];
	const show = (value: number): string => brief(answer.estimated ? [value, 0] : value, unit);
	const rss = stretchAt(chart, answer.rss, moment.time);
	const name = selection.momentName(moment.address);
	const when = time(selection.run, moment.time);
	return [
		h("div.tip-title", {}, name === when ? when : `${name} · ${when}`),
		rss !== undefined && tipRow("Resident", size(rss)),
		figures.length > 0 && tipRow("Live", show(figures.reduce((a, b) => a + b, 0))),
		chart.layers.map(
			({ name: text, colour }, i) =>
				(figures[i] ?? 0) > 0 && tipRow([swatch(colour), text], show(figures[i] ?? 0)),
		),
	];
}

function listen(plot: uPlot, chart: Chart): void {
	const { selection } = chart;
	const { moments } = selection;
	const stored = moments.filter(({ address }) => address !== "peak");
	const left = (event: PointerEvent): number =>
		Math.min(Math.max(event.clientX - plot.over.getBoundingClientRect().left, 0), plot.over.clientWidth);
	const cursor = h("div.cursor", { hidden: true });
	let start: number | undefined;
	const dragging = (event: PointerEvent): boolean =>
		!offline && start !== undefined && Math.abs(left(event) - start) > LEAST_DRAG_PIXELS;
	const ends = (event: PointerEvent): Moment[] =>
		(dragging(event) ? [start ?? 0, left(event)].sort((a, b) => a - b) : [left(event)]).flatMap(
			(x) => snap(plot, dragging(event) ? stored : moments, x) ?? [],
		);

	plot.over.append(cursor);
	plot.over.addEventListener("pointerdown", (event) => {
		if (event.button) return;
		start = left(event);
		plot.over.setPointerCapture(event.pointerId);
	});
	plot.over.addEventListener("pointermove", (event) => {
		const [from, to = from] = ends(event);
		if (!from || !to) return;
		const [a, b] = [plot.valToPos(from.time, "x"), plot.valToPos(to.time, "x")];
		cursor.hidden = false;
		Object.assign(cursor.style, { left: `${a}px`, width: `${b - a}px` });
		const span = `${time(selection.run, from.time)} to ${time(selection.run, to.time)}`;
		showTip(event, from === to ? describe(chart, from) : h("div.tip-title", {}, span));
	});
	plot.over.addEventListener("pointerup", (event) => {
		const [from, to = from] = start === undefined ? [] : ends(event);
		start = undefined;
		if (from && to)
			go(from === to ? selection.atMoment(from.address) : selection.between(from.address, to.address));
	});
	plot.over.addEventListener("pointerleave", () => {
		cursor.hidden = true;
		hideTip();
	});
}

function axes(chart: Chart): uPlot.Axis[] {
	const { run } = chart.selection;
	const common = { stroke: themed("muted"), font: `11px ${themed("sans")}`, ticks: { show: false } };
	const powers = Array.from({ length: 60 }, (_, i) => 2 ** i);
	const tick = (value: number): string =>
		run.time_unit !== "seconds"
			? terse(value, run.time_unit === "bytes" ? "bytes" : "count")
			: value
				? duration(value)
						.replace(/(\.\d*[1-9])0+ |\.0+ /, "$1 ")
						.replace(/ 0 \w+$/, "")
				: "0";
	const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400, 604800];
	return [
		{
			...common,
			size: 22,
			gap: 6,
			space: 90,
			grid: { show: false },
			values: (_, values) => values.map(tick),
			...(run.time_unit === "seconds" && chart.end > 20 ? { incrs: steps } : {}),
		},
		{
			...common,
			size: 62,
			gap: 8,
			space: 26,
			grid: { stroke: themed("line"), width: 1 },
			values: (_, values) => values.map((value) => (value % 1 ? "" : terse(value, chart.unit))),
			...(chart.unit === "bytes" ? { incrs: powers } : {}),
		},
	];
}

function plotInto(holder: HTMLElement, chart: Chart): void {
	const surface = themed("surface");
	const points = { show: false };
	const highest = Math.max(1, ...chart.ledgers.map(({ total }) => total));
	const options: Omit<uPlot.Options, "width" | "height"> = {
		padding: [20, 18, 0, 0],
		legend: { show: false },
		cursor: { show: false },
		scales: {
			x: { time: false, range: [0, chart.end] },
			y: { range: (_, __, most) => [0, 1.04 * Math.max(most || 0, highest)] },
		},
		axes: axes(chart),
		series: [
			{},
			{ points, width: 0, fill: `${themed("rss")}12` },
			{ points, stroke: themed("rest"), width: 1, fill: `${themed("rest")}40` },
			...chart.layers
				.map(({ colour }) => ({ points, width: 0, fill: mix(themed(colour), surface, 0.88) }))
				.reverse(),
			{ points, stroke: themed("rss"), width: 1.5 },
		],
		hooks: { draw: [(plot) => drawLedgers(plot, chart), (plot) => drawFlags(plot, chart)] },
	};
	let plot: uPlot | undefined;
	onWidth(holder, (width) => {
		const area = { width, height: holder.clientHeight };
		if (plot) return plot.setSize(area);
		plot = new uPlot({ ...options, ...area }, plotData(chart), holder);
		listen(plot, chart);
		const made = plot;
		// The height follows the window's.
		const resize = (): void => made.setSize({ width: holder.clientWidth, height: holder.clientHeight });
		addEventListener("resize", resize);
		addEventListener(
			"rendering",
			() => {
				removeEventListener("resize", resize);
				made.destroy();
			},
			{ once: true },
		);
	});
}

function stackings(selection: Selection): [string, string][] {
	const { run } = selection;
	const offered: [string, string, boolean][] = [
		["site", "by site", true],
		["part", "by ledger part", selection.isHeap && !!run.resident],
		["process", "by process", run.processes.length > 1],
		["thread", "by thread", run.thread_count > run.processes.length],
		["context", "by context", run.context_count > 0],
	];
	return offered.filter(([, , has]) => has).map(([value, text]) => [value, text]);
}

/** The colour that the timeline gives each of the top sites, by label. */
export async function siteColours(selection: Selection): Promise<(id: number) => string> {
	if (get("stack")) return () => "accent";
	const layers = visibleLayers(
		(await selection.scope("filters").ask("timeline", { stack: "site" })).layers ?? [],
	);
	return (id) => series(layers.findIndex((layer) => layer.label === id));
}

/** The time that the figures of the other panels are for, if it is not the whole run. */
async function chosenTimes(selection: Selection): Promise<Chart["chosen"]> {
	const { metric, at, from, to, resource } = selection;
	const peak =
		metric.name === "resident"
			? (await selection.scope("processes").ask("ledgers")).peak?.time
			: resource.peak_time;
	if (!(at ?? from ?? to))
		return peak !== undefined && ["peak", "resident"].includes(metric.name)
			? { from: peak, to: peak }
			: undefined;
	const totals = await selection
		.scope("all")
		.ask("totals")
		.catch(() => undefined);
	return totals && { from: at ? totals.to : totals.from, to: totals.to };
}

export async function timeline(selection: Selection): Promise<HTMLElement> {
	const { run } = selection;
	const stack = get("stack") ?? "site";
	const byPart = stack === "part" && selection.isHeap;
	const scope = selection.scope(byPart ? "processes" : "filters").meeting("moment", "window");
	const [answer, chosen, ledgers] = await Promise.all([
		selection.scope("filters").ask("timeline", { stack: stack === "part" ? "site" : stack }),
		chosenTimes(selection),
		byPart ? scope.ask("ledgers") : undefined,
	]);
	const layers = byPart ? [] : visibleLayers(answer.layers ?? []);
	const chart: Chart = {
		selection,
		answer,
		chosen,
		unit: selection.resource.sized ? "bytes" : "count",
		end: run.moments.at(-1)?.time || 1e-6,
		layers: layers.map((layer, i) => ({
			name: layerName(layer, layers.length),
			colour: (layer.label ?? layer.name) ? series(i) : "rest",
		})),
		readings: readingsOf(selection, layers),
		ledgers: [ledgers?.peak ?? [], Object.values(ledgers?.moments ?? {}), ledgers?.end ?? []].flat(),
	};
	const parts = (run.resident?.parts ?? []).filter((_, i) =>
		chart.ledgers.some((ledger) => ledger.parts[i]),
	);
	const holder = h("div.plot", { role: "img", "aria-label": "Memory over time" });
	plotInto(holder, chart);
	const choices = stackings(selection).map(([value, text]) => ({
		text,
		chosen: value === stack,
		changes: { stack: value === "site" ? undefined : value },
	}));
	return card(
		"timeline",
		// These metrics are points of its curves.
		["resident", "peak", "own_peak"].includes(selection.metric.name) ? scope.meeting("metric") : scope,
		[
			selection.isHeap ? "Memory over time" : `${selection.resource.name} over time`,
			answer.estimated && hint("~ estimated"),
		],
		[
			!!answer.layers && hint(offline ? "Click for a moment" : "Click for a moment, drag for a window"),
			choices.length > 1 && menu("Stack the timeline", choices),
		],
		holder,
		legend([
			...(answer.rss ? [["rss", "Resident"] as [string, string]] : []),
			...chart.layers.map(({ colour, name }): [string, string] => [colour, name]),
			...(answer.heap ? [["fine", layers.length ? "heap’s spikes" : "heap"] as [string, string]] : []),
			...parts.map(({ key, text }): [string, string] => [`part-${key}`, text]),
		]),
	);
}
