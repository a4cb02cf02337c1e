// The call graph of the functions that matter most.
import { type GraphEdge, graphlib, layout } from "@dagrejs/dagre";
import type { Call, Figure, Share } from "../answers";
import { label } from "../ask";
import { h, svg } from "../dom";
import { type Unit, brief, fit, number, share, where } from "../format";
import { get, link } from "../state";
import { type Panel, card, footnote, hint, nothing, switcher, wrappersToggle } from "../widgets";

const NAME_LENGTH = 40;
const LETTER_WIDTH = 7.3;
const NODE_HEIGHT = 42;
const MOST_CALLS = 32;

/** The heaviest calls, and for each function the heaviest that leads to it. They come largest first. */
function chooseCalls(calls: Call[], whole: Figure): Call[] {
	const reached = new Set<number>();
	return calls.filter((call, i) => {
		const first = !reached.has(call.callee);
		reached.add(call.callee);
		return first || (i < MOST_CALLS && number(call.figure) >= number(whole) / 100);
	});
}

/** A smooth line that passes near the points between its ends. */
function curve(points: GraphEdge["points"]): string {
	return points
		.map(({ x, y }, i) => {
			const next = points[i + 1];
			if (!i || !next) return `${i ? "L" : "M"}${x} ${y}`;
			return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
		})
		.join("");
}

function captionOf(row: Share, unit: Unit): string {
	if (!number(row.self)) return brief(row.total, unit);
	const own = `${brief(row.self, unit)} own`;
	return number(row.self) === number(row.total) ? own : `${brief(row.total, unit)} · ${own}`;
}

function draw(functions: Share[], calls: Call[], whole: Figure, unit: Unit): SVGElement {
	const names = functions.map((row) => label(row.label).name);
	const titleOf = (row: Share): string => {
		const own = label(row.label);
		const hasNamesake = names.indexOf(own.name) !== names.lastIndexOf(own.name);
		return fit(own.name, NAME_LENGTH) + (hasNamesake ? ` ${where(own)}` : "");
	};
	const graph = new graphlib.Graph();
	graph.setGraph({ nodesep: 18, ranksep: 26, edgesep: 12, marginx: 12, marginy: 12 });
	for (const row of functions) {
		const letters = Math.max(titleOf(row).length, 0.85 * captionOf(row, unit).length);
		graph.setNode(String(row.label), { width: letters * LETTER_WIDTH + 24, height: NODE_HEIGHT });
	}
	const part = (value: Figure): number => number(value) / number(whole);
	for (const { caller, callee, figure } of calls) {
		const box = { width: 7 * brief(figure, unit).length, height: 12, labelpos: "r", labeloffset: 6 };
		graph.setEdge(String(caller), String(callee), { ...box, weight: Math.ceil(10 * part(figure)) });
	}
	layout(graph);

	const edges = calls.map(({ caller, callee, figure, indirect }) => {
		const edge = graph.edge(String(caller), String(callee)) as GraphEdge & { x: number; y: number };
		return svg(
			"g",
			{ class: indirect ? "call indirect" : "call" },
			svg("path", {
				d: curve(edge.points),
				"stroke-width": 1.2 + 3 * part(figure),
				"marker-end": "url(#arrow)",
			}),
			svg("text", { x: edge.x, y: edge.y + 4 }, brief(figure, unit)),
		);
	});
	const nodes = functions.map((row) => {
		const { x, y, width, height } = graph.node(String(row.label));
		const { name, key } = label(row.label);
		const heat = 60 * Math.cbrt(part(row.self));
		return svg(
			"a",
			{ href: link({ panel: "calls", function: key }), "data-value": number(row.total) },
			svg("title", {}, `${name}\n${share(row.total, whole)} of the whole`),
			svg("rect", {
				x: x - width / 2,
				y: y - height / 2,
				width,
				height,
				rx: 7,
				style: { "--heat": `${heat}%` },
			}),
			svg("text", { class: "name", x, y: y - 3 }, titleOf(row)),
			svg("text", { x, y: y + 13 }, captionOf(row, unit)),
		);
	});
	const { width = 0, height = 0 } = graph.graph();
	const arrow = svg(
		"marker",
		{
			id: "arrow",
			viewBox: "0 0 10 10",
			refX: 8,
			refY: 5,
			markerWidth: 10,
			markerHeight: 10,
			markerUnits: "userSpaceOnUse",
			orient: "auto",
		},
		svg("path", { d: "M0 0 10 5 0 10z" }),
	);
	return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height }, arrow, edges, nodes);
}

export const graph: Panel = {
	id: "graph",
	title: "Call graph",
	group: "Code",
	icon: "M6 2h4v3.5H6zM2 10.5h4V14H2zM10 10.5h4V14h-4zM7 5.5l-3 5M9 5.5l3 5",
	offered: ({ run }) => !run.is_inspection,
	async render(selection) {
		const scope = selection.scope("all");
		const [{ functions, calls }, { total }] = await Promise.all([
			scope.ask("graph", { wrappers: get("wrappers") }),
			scope.ask("totals"),
		]);
		if (!functions.length)
			return card("graph", scope, "Call graph", wrappersToggle(), nothing(selection));
		const shown = chooseCalls(calls, total);
		return card(
			"graph",
			scope,
			["Call graph", hint("a stronger colour allocates more itself; dashes pass over frames")],
			[
				switcher("scale", [
					["", "Fit"],
					["full", "Full size"],
				]),
				wrappersToggle(),
			],
			h(
				get("scale") ? "div.graph" : "div.graph.fitted",
				{},
				draw(functions, shown, total, selection.unit),
			),
			footnote(
				"These are the functions that allocate most, and those where the weight divides or meets",
				shown.length < calls.length && ", without the smallest calls",
				". Filter the stacks to see others.",
			),
		);
	},
};
