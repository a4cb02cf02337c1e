// The flame graph's controls and colours. flame-canvas.ts draws it.
import type { Figure, Label, Tree } from "../answers";
import { type Parameters, Refusal, offline } from "../ask";
import { type Child, h } from "../dom";
import { basename, brief, change, fit, functionWord, number, share } from "../format";
import { type Selection, get, getAll, go, link } from "../state";
import { isDark, mix, series, themed } from "../theme";
import {
	type Panel,
	card,
	figure,
	hint,
	legend,
	nothing,
	place,
	switcher,
	tipRow,
	toggle,
	wrappersToggle,
} from "../widgets";
import { changesCard, comparisonMenu, sideNames } from "./changes";
import { type Frame, FlameCanvas, findFrame, layOut, pathOf, trunkLength } from "./flame-canvas";
import { flameSearch } from "./flame-search";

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

/** The frames at or below code without a name in a module that was rebuilt, where an offset says nothing. */
function unmatchable(frames: Frame[], rebuilt: string[]): Set<Frame> {
	const found = new Set<Frame>();
	for (const frame of frames) {
		const { label, parent } = frame;
		if ((parent && found.has(parent)) || (label.unnamed && rebuilt.includes(label.module)))
			found.add(frame);
	}
	return found;
}

/**
 * The strongest colour goes to the largest change, so a small frame that doubles stays pale. If no change reaches a
 * twentieth of the whole, none gets that colour, so two runs that are nearly the same look the same.
 */
function paintChanges(frames: Frame[], unmatched: Set<Frame>): Painter {
	const [surface, grew, shrank] = [themed("surface"), themed("grew"), themed("shrank")];
	const same = mix(themed("rest"), surface, 0.25);
	const known = (frame: Frame): number => (frame.joined || unmatched.has(frame) ? 0 : growth(frame));
	const most = frames.reduce(
		(largest, frame) => Math.max(largest, Math.abs(known(frame))),
		number(frames[0]?.total) / 20,
	);
	return {
		colour(frame) {
			const amount = known(frame);
			const strength = 0.08 + 0.56 * Math.sqrt(Math.abs(amount) / most);
			return amount ? mix(amount > 0 ? grew : shrank, surface, strength) : same;
		},
		legend: legend([
			["grew", "grew"],
			["shrank", "shrank"],
			["rest", unmatched.size ? "same, or without a name to match" : "same"],
		]),
	};
}

/** The older side's figure, and the newer's. Undefined if the frame is not compared. */
function sidesOf(frame: Frame, unmatched: Set<Frame>): [Figure, Figure] | undefined {
	const { total, other } = frame;
	if (other === undefined || frame.joined || unmatched.has(frame)) return undefined;
	return get("swap") ? [total, other] : [other, total];
}

function describe(selection: Selection, tree: Tree, frame: Frame, unmatched: Set<Frame>): Child {
	const { unit } = selection;
	const { label, total, other, children } = frame;
	const sides = sidesOf(frame, unmatched);
	const [oldName, newName] = sideNames(selection);
	const estimated = typeof total === "object" || typeof other === "object";
	const own = number(total) - children.reduce((sum, child) => sum + number(child.total), 0);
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
		!sides
			? tipRow(selection.metric.name.replace("_", " "), [
					figure(total, unit),
					` · ${share(total, tree.whole ?? tree.total[0] ?? 0)}`,
				])
			: [
					tipRow(newName, figure(sides[1], unit)),
					tipRow(oldName, figure(sides[0], unit)),
					tipRow("change", change(...sides, unit)),
				],
		own > 0 &&
			children.length > 0 &&
			!get("up") &&
			tipRow("its own", brief(estimated ? [own, 0] : own, unit)),
		unmatched.has(frame) &&
			h(
				"div.tip-note",
				{},
				"It lies in or under rebuilt code without names, so it cannot be compared.",
			),
		frame.depth === tree.max_depth && h("div.tip-note", {}, "Deeper frames show when you zoom in."),
	];
}

/** Where the zoomed frame lies, and what can be done with it. */
function breadcrumbs(tree: Tree, zoomed: Frame): Child {
	if (!zoomed.parent) return hint("Click a frame to zoom in");
	return [
		h("a", { href: link({ zoom: undefined }) }, "← Whole graph"),
		place(zoomed.label),
		!offline &&
			h(
				"a",
				{
					href: link({
						under: [
							...getAll("under"),
							tree.by_file ? functionWord(zoomed.label) : zoomed.label.name,
						],
						zoom: undefined,
					}),
					title: "Keep only the stacks with this function, in every panel",
				},
				"Focus on it",
			),
	];
}

/** `plain` are the parameters of the tree, and `sides` those of its comparison. */
async function draw(
	selection: Selection,
	plain: Parameters,
	sides: Parameters | undefined,
	remark: Child,
): Promise<Child> {
	const scope = selection.scope("all");
	const parameters = { ...plain, ...sides, swap: sides && get("swap") };
	const [branch, changes] = await Promise.all([
		scope.ask("tree", { ...parameters, zoom: offline ? undefined : get("zoom") }),
		sides && scope.ask("changes", sides),
	]);
	// The zoomed branch may have nothing of a new metric or moment.
	const tree = branch.whole && !number(branch.total[0]) ? await scope.ask("tree", parameters) : branch;

	const frames = layOut(tree);
	const zoomed = findFrame(frames, get("zoom"));
	const unmatched = unmatchable(frames, changes?.rebuilt ?? []);
	const painter = changes ? paintChanges(frames, unmatched) : paintKinds(frames);
	const foldable = Math.max(trunkLength(zoomed) - 2, 0);
	const unfolded = !!get("unfold");
	const canvas = new FlameCanvas(zoomed, unfolded ? 0 : foldable, {
		colour: painter.colour,
		caption(frame) {
			const both = sidesOf(frame, unmatched);
			return both && growth(frame)
				? change(...both, selection.unit)
				: brief(frame.total, selection.unit);
		},
		describe: (frame) => describe(selection, tree, frame, unmatched),
		zoom: (frame) => go({ zoom: pathOf(frame) }),
	});
	const whole = tree.whole ?? tree.total[0] ?? 0;
	const search = flameSearch({ scope, parameters, unit: selection.unit, whole, frames, canvas });
	const [oldName, newName] = sideNames(selection);
	const tools = [
		search.box,
		switcher(
			"up",
			[
				["", "Top down"],
				["1", "Bottom up"],
			],
			{ zoom: undefined, ...(offline ? { against: undefined, baseline: undefined } : {}) },
		),
		!sides &&
			switcher("colour", [
				["", "Module"],
				["language", "Language"],
			]),
		comparisonMenu(selection, plain),
		sides &&
			toggle("Swap", `Take the widths from ${oldName}, to see what has gone`, !!get("swap"), {
				swap: get("swap") ? undefined : "1",
			}),
		!offline &&
			tree.by_file &&
			toggle("Lines", "Tell the lines of a function apart", tree.lines, {
				lines: tree.lines ? "off" : "on",
				zoom: undefined,
			}),
		wrappersToggle(),
	];
	const strip = h(
		"div.strip",
		{},
		breadcrumbs(tree, zoomed),
		foldable > 0 &&
			h(
				"a",
				{ href: link({ unfold: unfolded ? undefined : "1" }) },
				`${unfolded ? "Fold" : "Unfold"} ${foldable} common callers`,
			),
		search.status,
		sides && hint(`widths from ${get("swap") ? oldName : newName}`),
		painter.legend,
	);
	return [
		changes && changesCard(selection, changes),
		card(
			"flame",
			scope,
			"Flame graph",
			tools,
			remark,
			number(tree.total[0]) ? [strip, canvas.element] : nothing(selection),
		),
	];
}

export const flame: Panel = {
	id: "flame",
	title: "Flame graph",
	group: "Code",
	icon: "M2 2.5h12v3H2zM2 5.5h8v3H2zM10 5.5h3v3h-3zM2 8.5h5v3H2zM2 11.5h3v3H2z",
	// Inspections have no stacks, but this is where their sizes are compared.
	offered: ({ run }) => !run.is_inspection || !!run.baseline,
	async render(selection) {
		const plain = { up: get("up"), lines: get("lines"), wrappers: get("wrappers") };
		const sides = get("baseline")
			? { baseline: "1" }
			: get("against")
				? { against: get("against") }
				: undefined;
		try {
			return await draw(selection, plain, sides, null);
		} catch (error) {
			if (!sides || !(error instanceof Refusal)) throw error;
			return draw(
				selection,
				plain,
				undefined,
				h("p.remark", { role: "alert" }, `This cannot be compared: ${error.message}`),
			);
		}
	},
};
