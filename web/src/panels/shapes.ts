// How large blocks were, how long they lived, and the one against the other.
import type { ClassRow, Figure, Shapes, Topics } from "../answers";
import { label } from "../ask";
import { type Child, h, percent } from "../dom";
import { type Unit, duration, fit, share, size, terse, where } from "../format";
import type { Scope } from "../scope";
import { type Selection, get, link } from "../state";
import { type Column, figures, table } from "../table";
import { type Panel, card, empty, figure, hideTip, hint, name, showTip, switcher, tipRow } from "../widgets";

/** Classes double: each holds the values from its floor up to that of the next. */
interface Scale {
	classes: number[];
	floor: (index: number) => string;
	range: (index: number) => string;
}

function span(rows: ClassRow[]): number[] {
	const first = rows[0]?.[0] ?? 0;
	return Array.from({ length: rows.length && (rows.at(-1)?.[0] ?? 0) - first + 1 }, (_, i) => first + i);
}

export function sizeScale(rows: ClassRow[]): Scale {
	const floor = (index: number): string => terse(index && 2 ** (index - 1), "bytes");
	const range = (index: number): string =>
		index <= 1
			? size(index)
			: index <= 10
				? `${2 ** (index - 1)}–${2 ** index - 1} B`
				: `${floor(index)} to ${floor(index + 1)}`;
	return { classes: span(rows), floor, range };
}

function lifetimeScale(answer: Topics["shapes"], rows: ClassRow[]): Scale {
	const never = answer.unfreed_class;
	const limit = (index: number): string => duration(answer.shortest_lifetime * 2 ** index);
	const freed = rows.filter(([index]) => index !== never);
	return {
		classes: [...span(freed), ...(freed.length < rows.length ? [never] : [])],
		floor: (index) => (index === never ? "never" : index ? limit(index - 1) : `<${limit(0)}`),
		range: (index) => (index === never ? "never freed" : `under ${limit(index)}`),
	};
}

/** The half of a row that the address asks for. */
function weight(row: ClassRow | undefined): number {
	return row?.[get("weigh") ? 2 : 1] ?? 0;
}

function marked(shapes: Shapes, value: number): Figure {
	return shapes.estimated ? [value, 0] : value;
}

function tipFor(shapes: Shapes, title: string, row: ClassRow | undefined): object {
	const [, calls = 0, bytes = 0] = row ?? [];
	const line = (what: string, value: number, whole: number, unit: Unit): Child =>
		tipRow(what, [figure(marked(shapes, value), unit), ` · ${share(value, whole)}`]);
	return {
		"data-value": weight(row),
		"aria-label": `${title}: ${calls} blocks, ${size(bytes)}`,
		role: "img",
		onmouseleave: hideTip,
		onmousemove: (event: MouseEvent) =>
			showTip(
				event,
				h("div.tip-title", {}, title),
				line("blocks", calls, shapes.calls, "count"),
				line("bytes", bytes, shapes.bytes, "bytes"),
			),
	};
}

/** Names every few classes, counting back from the last. */
function ticks(scale: Scale, most: number): Child {
	const every = Math.ceil(scale.classes.length / most);
	return scale.classes.map((index, i, all) =>
		h("span.tick", {}, (all.length - 1 - i) % every === 0 && scale.floor(index)),
	);
}

function histogram(shapes: Shapes, rows: ClassRow[], scale: Scale, colour: string): HTMLElement {
	const most = Math.max(...rows.map(weight), 1);
	const whole = get("weigh") ? shapes.bytes : shapes.calls;
	const column = (index: number): Child => {
		const row = rows.find(([candidate]) => candidate === index);
		const style = { height: percent(weight(row) / most), background: `var(--${colour})` };
		return h(
			"div",
			{ ...tipFor(shapes, scale.range(index), row) },
			weight(row) >= whole / 20 && weight(row) > 0 && h("small", {}, share(weight(row), whole)),
			weight(row) > 0 && h("i", { style }),
		);
	};
	return h(
		"div.histogram",
		{ style: { "--columns": String(scale.classes.length) } },
		scale.classes.map(column),
		ticks(scale, 8),
	);
}

/** The shade follows the logarithm, since the cells differ by orders of magnitude. */
function heatMap(shapes: Shapes, sizes: Scale, lifetimes: Scale): HTMLElement {
	const weights = Object.values(shapes.grid).flat().map(weight).filter(Boolean);
	const [least, most] = [Math.log(Math.min(...weights)), Math.log(Math.max(...weights))];
	const cell = (sizeClass: number, lifetime: number): Child => {
		const row = shapes.grid[sizeClass]?.find(([index]) => index === lifetime);
		if (!weight(row)) return h("div");
		const heat = most > least ? (Math.log(weight(row)) - least) / (most - least) : 1;
		const title = `${sizes.range(sizeClass)}, ${lifetimes.range(lifetime)}`;
		return h("div", {
			...tipFor(shapes, title, row),
			style: { "--heat": percent(0.14 + 0.86 * heat ** 2) },
		});
	};
	return h(
		"div.heat-map",
		{ style: { "--columns": String(sizes.classes.length) } },
		[...lifetimes.classes]
			.reverse()
			.map((lifetime) => [
				h("span.side", {}, lifetimes.floor(lifetime)),
				sizes.classes.map((sizeClass) => cell(sizeClass, lifetime)),
			]),
		h("span"),
		ticks(sizes, 7),
	);
}

function sizesCard(scope: Scope, row: Shapes, sizes: Scale, whose: Child): Child {
	const weigh = switcher("weigh", [
		["", "Blocks"],
		["bytes", "Bytes"],
	]);
	return card("sizes", scope, ["Sizes", whose], weigh, histogram(row, row.sizes, sizes, "series-0"));
}

/** The histogram of all blocks' sizes. */
export async function allSizes(selection: Selection): Promise<Child> {
	const scope = selection.scope("filters");
	const [all] = (await scope.ask("shapes")).places;
	return !!all?.calls && sizesCard(scope, all, sizeScale(all.sizes), null);
}

export const shapes: Panel = {
	id: "shapes",
	title: "Sizes and lives",
	group: "Memory",
	icon: "M3 14V9M6.3 14V3M9.7 14V6M13 14v-3",
	offered: ({ run, resource }) => run.has_shapes && resource.sized && !run.is_inspection,
	async render(selection) {
		const scope = selection.scope("filters");
		const answer = await scope.ask("shapes");
		const [all] = answer.places;
		if (!all?.calls)
			return card(
				"shapes",
				scope,
				"Sizes and lifetimes",
				null,
				empty("No block was recorded here", "Try fewer filters."),
			);
		const chosen = answer.places.find((row) => label(row.label).lineKey === get("site")) ?? all;
		const sizes = sizeScale(all.sizes);
		const lifetimes = lifetimeScale(answer, all.lifetimes);
		const nameOf = (row: Shapes): string => (row === all ? "All blocks" : fit(label(row.label).name, 40));
		const columns: Column<Shapes>[] = [
			{
				title: "Site",
				kind: "wide",
				cell: (row) =>
					h(
						"span.place",
						{},
						name(
							row === all ? nameOf(row) : label(row.label).name,
							link({ site: label(row.label).lineKey }),
						),
						h("span.where", {}, where(label(row.label))),
					),
			},
			figures("Calls", "count", (row) => marked(row, row.calls)),
			figures("Bytes", "bytes", (row) => marked(row, row.bytes)),
			{
				title: "Typical size",
				kind: "number",
				cell: (row) => sizes.range(row.median_size),
				order: (row) => row.median_size,
			},
			{
				title: "Typical life",
				kind: "number",
				cell: (row) => lifetimes.range(row.median_lifetime),
				order: (row) => row.median_lifetime,
			},
		];
		if (all.freed_elsewhere)
			columns.push(
				figures("Freed by another thread", "count", (row) => marked(row, row.freed_elsewhere)),
			);
		const whose = (): Child => hint(nameOf(chosen), chosen.estimated && ", ~ estimated");
		return [
			h(
				"div.columns.even",
				{},
				h(
					"div.rows",
					{},
					sizesCard(scope, chosen, sizes, whose()),
					card(
						"lifetimes",
						scope,
						["Lifetimes", whose()],
						null,
						histogram(chosen, chosen.lifetimes, lifetimes, "series-2"),
					),
				),
				card(
					"shapes",
					scope,
					["Lifetime against size", whose()],
					hint("shaded on a log scale"),
					heatMap(chosen, sizes, lifetimes),
				),
			),
			card(
				"shaped",
				scope,
				["Busiest sites", hint("choose one to chart it")],
				null,
				table("shaped", columns, answer.places, {
					sort: "Calls",
					dress: (row) => ({ "aria-selected": row === chosen }),
				}),
			),
		];
	},
};
