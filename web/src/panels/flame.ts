// The flame graph's controls and colours. flame-canvas.ts draws it.
import type { Label, Tree } from "../answers";
import { type Parameters, ask, canAsk, offline } from "../ask";
import { type Child, fill, h } from "../dom";
import { basename, brief, exactly, fit, number, share } from "../format";
import { type Selection, get, getAll, go, link, note } from "../state";
import { isDark, mix, series, themed } from "../theme";
import {
	type Choice,
	type Panel,
	card,
	figure,
	hint,
	legend,
	menu,
	nothing,
	place,
	searchBox,
	switcher,
	tipRow,
	toggle,
	wrappersToggle,
} from "../widgets";
import { type Frame, FlameCanvas, findFrame, layOut, pathOf, trunkLength } from "./flame-canvas";

const MOST_COMPARISONS = 300;

interface Painter {
	colour: (frame: Frame) => string;
	legend: Child;
}

function kindOf(label: Label): string {
	return (get("colour") ? label.language : basename(label.module) || label.language) || "unknown";
}

/** The kinds that cover most of the graph get the colours of the palette. */
function paintKinds(frames: Frame[]): Painter {
	const areas = new Map<string, number>();
	for (const { label, total, parent, joined } of frames)
		if (parent && !joined) areas.set(kindOf(label), (areas.get(kindOf(label)) ?? 0) + number(total));
	const kinds = [...areas]
		.filter(([kind]) => kind !== "unknown")
		.sort((a, b) => b[1] - a[1])
		.slice(0, 7);
	const colours = new Map(kinds.map(([kind], i) => [kind, themed(series(i))]));
	const [surface, rest] = [themed("surface"), themed("rest")];
	const strength = isDark() ? 0.42 : 0.34;
	return {
		// Neighbours of one kind differ a little, and a function has one shade everywhere.
		colour: ({ label, parent, joined }) =>
			!parent || joined
				? mix(rest, surface, 0.3)
				: mix(
						colours.get(kindOf(label)) ?? rest,
						surface,
						strength + (parseInt(label.key, 36) % 5) * 0.04,
					),
		legend: legend([
			...kinds.map(([kind], i): [string, string] => [series(i), fit(kind, 28)]),
			...(areas.size > kinds.length ? [["rest", "other"] as [string, string]] : []),
		]),
	};
}

/** From the older side to the newer. */
function growth({ total, other }: Frame): number {
	return (number(total) - number(other)) * (get("swap") ? -1 : 1);
}

function paintChanges(): Painter {
	const [surface, grew, shrank] = [themed("surface"), themed("grew"), themed("shrank")];
	const same = mix(themed("rest"), surface, 0.25);
	return {
		colour(frame) {
			const change = frame.joined
				? 0
				: growth(frame) / Math.max(number(frame.total), number(frame.other));
			return change ? mix(change > 0 ? grew : shrank, surface, 0.14 + 0.5 * Math.abs(change)) : same;
		},
		legend: legend([
			["grew", "grew"],
			["shrank", "shrank"],
			["rest", "same"],
		]),
	};
}

function otherName(selection: Selection): string {
	return get("baseline") ? selection.run.baseline : selection.momentName(get("against") ?? "");
}

function describe(selection: Selection, tree: Tree, frame: Frame): Child {
	const { unit } = selection;
	const { label, total, other, children } = frame;
	const change = growth(frame);
	const estimated = typeof total === "object" || typeof other === "object";
	const own = number(total) - children.reduce((sum, child) => sum + number(child.total), 0);
	const [newer, older] = get("swap") ? [other ?? 0, total] : [total, other ?? 0];
	return [
		h("div.tip-title.name", {}, fit(frame.name, 240)),
		(label.file || label.module) &&
			h(
				"div.tip-note",
				{},
				[label.file && label.file + (label.line ? `:${label.line}` : ""), basename(label.module)]
					.filter(Boolean)
					.join(" · "),
			),
		other === undefined || frame.joined
			? tipRow(selection.metric.name, [
					figure(total, unit),
					` · ${share(total, tree.whole ?? tree.total[0] ?? 0)}`,
				])
			: [
					tipRow(
						get("baseline")
							? selection.run.file
							: selection.momentName(selection.at ?? selection.to ?? "peak"),
						figure(newer, unit),
					),
					tipRow(otherName(selection), figure(older, unit)),
					tipRow(
						"change",
						(change < 0 ? "−" : "+") +
							brief(estimated ? [Math.abs(change), 0] : Math.abs(change), unit),
					),
				],
		own > 0 &&
			children.length > 0 &&
			!get("up") &&
			tipRow("its own", brief(estimated ? [own, 0] : own, unit)),
		frame.depth === tree.max_depth && h("div.tip-note", {}, "Deeper frames show when you zoom in."),
	];
}

function comparisons(selection: Selection, parameters: Parameters): Choice[] {
	const none = { against: undefined, baseline: undefined, swap: undefined };
	const held = ["resident", "peak", "live"].includes(selection.metric.name);
	// RAM is measured at few moments, while what was live is known at all.
	const shown = selection.metric.name === "resident" ? selection.atMoment(selection.at ?? "peak") : {};
	const moments = held
		? selection.moments.filter(({ address }) => address !== (selection.at ?? "peak"))
		: [];
	const named = moments.filter((moment) => moment.named || !/^\d/.test(moment.address));
	const offered: Choice[] = [
		...(selection.run.baseline
			? [
					{
						text: `vs ${selection.run.baseline}`,
						chosen: !!get("baseline"),
						changes: { ...none, baseline: "1" },
					},
				]
			: []),
		...[...new Set([...named, ...moments])]
			.slice(0, MOST_COMPARISONS)
			.map(({ address }) => ({
				text: `vs ${fit(selection.momentName(address), 30)}`,
				chosen: get("against") === address,
				changes: { ...none, ...shown, against: address },
			})),
	];
	return [
		{ text: "Compare…", chosen: false, changes: none },
		...offered.filter(({ changes }) => canAsk("tree", { ...parameters, ...changes })),
	];
}

/** Where the zoomed frame lies, and what can be done with it. */
function breadcrumbs(zoomed: Frame): Child {
	if (!zoomed.parent) return hint("Click a frame to zoom in");
	return [
		h("a", { href: link({ zoom: undefined }) }, "← Whole graph"),
		place(zoomed.label, 50),
		!offline &&
			h(
				"a",
				{
					href: link({ focus: [...getAll("focus"), exactly(zoomed.label.name)], zoom: undefined }),
					title: "Keep only the stacks with this function, in every panel",
				},
				"Focus on it",
			),
	];
}

/** A pattern that is not valid, perhaps because it is half typed, counts as plain text. */
function matcher(text: string): (name: string) => boolean {
	try {
		const pattern = new RegExp(text, "i");
		return (name) => pattern.test(name) || name.includes(text);
	} catch {
		return (name) => name.toLowerCase().includes(text.toLowerCase());
	}
}

function matchedWeight(root: Frame, matches: (name: string) => boolean): number {
	let sum = 0;
	for (const pending = [root]; pending.length;) {
		const frame = pending.pop() ?? root;
		if (frame.parent && !frame.joined && matches(frame.name)) sum += number(frame.total);
		else pending.push(...frame.children);
	}
	return sum;
}

export const flame: Panel = {
	id: "flame",
	title: "Flame graph",
	group: "Code",
	icon: "M2 2.5h12v3H2zM2 5.5h8v3H2zM10 5.5h3v3h-3zM2 8.5h5v3H2zM2 11.5h3v3H2z",
	async render(selection) {
		const plain = {
			...selection.parameters,
			up: get("up"),
			lines: get("lines"),
			wrappers: get("wrappers"),
		};
		const wanted = { against: get("against"), baseline: get("baseline") };
		const sides: Parameters = canAsk("tree", { ...plain, ...wanted }) ? wanted : {};
		const comparing = !!(sides.against ?? sides.baseline);
		const parameters = { ...plain, ...sides, swap: comparing ? get("swap") : undefined };
		let tree = await ask("tree", { ...parameters, zoom: offline ? undefined : get("zoom") });
		// The zoomed branch may have nothing of a new metric or moment.
		if (tree.whole && !number(tree.total[0])) tree = await ask("tree", parameters);

		const frames = layOut(tree);
		const zoomed = findFrame(frames, get("zoom"));
		const painter = tree.other ? paintChanges() : paintKinds(frames);
		const foldable = Math.max(trunkLength(zoomed) - 2, 0);
		const unfolded = !!get("unfold");
		const canvas = new FlameCanvas(zoomed, unfolded ? 0 : foldable, {
			colour: painter.colour,
			caption: (frame) => brief(frame.total, selection.unit),
			describe: (frame) => describe(selection, tree, frame),
			zoom: (frame) => go({ zoom: pathOf(frame) }),
		});
		const found = h("span.hint", { "data-found": "", role: "status" });
		const search = (text: string): void => {
			const matches = text ? matcher(text) : undefined;
			canvas.highlight(matches);
			const weight = matches ? matchedWeight(zoomed, matches) : 0;
			fill(
				found,
				matches && [
					figure(weight, selection.unit),
					` · ${share(weight, zoomed.total)} in the frames shown`,
				],
			);
		};
		search(get("search") ?? "");
		const choices = comparisons(selection, plain);
		const tools = [
			searchBox("Search frames", get("search") ?? "", (text) => {
				note({ search: text });
				search(text);
			}),
			switcher(
				"up",
				[
					["", "Top down"],
					["1", "Bottom up"],
				],
				{ zoom: undefined, ...(offline ? { against: undefined, baseline: undefined } : {}) },
			),
			!comparing &&
				switcher("colour", [
					["", "Module"],
					["language", "Language"],
				]),
			choices.length > 1 && menu("Compare with", choices),
			comparing &&
				toggle(
					"Swap",
					`Take the widths from ${otherName(selection)}, to see what has gone`,
					!!get("swap"),
					{ swap: get("swap") ? undefined : "1" },
				),
			!offline &&
				toggle("Lines", "Tell the lines of a function apart", tree.lines, {
					lines: tree.lines ? "off" : "on",
					zoom: undefined,
				}),
			wrappersToggle(),
		];
		return card(
			"flame",
			"Flame graph",
			tools,
			number(tree.total[0])
				? [
						h(
							"div.strip",
							{},
							breadcrumbs(zoomed),
							foldable > 0 &&
								h(
									"a",
									{ href: link({ unfold: unfolded ? undefined : "1" }) },
									`${unfolded ? "Fold" : "Unfold"} ${foldable} common callers`,
								),
							found,
							painter.legend,
						),
						canvas.element,
					]
				: nothing(selection),
		);
	},
};
