// What leads to the panel of holders from the others: the overview's card, and links from lines and findings.
import type { Finding, HeldPart } from "../answers";
import { type Child, h } from "../dom";
import { count, counted, fileAndLine, fit, share, size } from "../format";
import { type Selection, choosing, link } from "../state";
import { bar, card, figure, footnote, hint, name, swatch } from "../widgets";
import { type HolderNode, type Line, lineKey, lineOf, readHeap } from "./holder-data";

const ON_OVERVIEW = 4;

/** Leads to the line that declares the variable from which the holder's path starts. */
export function declarationLink({ file, line }: HolderNode): Child {
	const href = link({ panel: "source", file, declaring: file, line: String(line), function: undefined });
	return file && h("a.where", { href, title: `Declared in ${file}` }, fileAndLine(file, line));
}

/** Gives a link that names the main holder of a line's blocks, and leads to all of them. */
export type HolderLinks = (line: Line) => Child;

export async function holderLinks(selection: Selection): Promise<HolderLinks> {
	const heap = await readHeap(selection);
	if (typeof heap === "string") return () => null;
	const byLine = new Map<string | undefined, HeldPart[]>();
	for (const part of heap.answer.parts)
		if (!byLine.get(lineOf(part))?.push(part)) byLine.set(lineOf(part), [part]);
	return (line) => {
		const [first, ...others] = heap.holdersOf(byLine.get(lineKey(line)) ?? []);
		return (
			first &&
			h(
				"a.held",
				{
					href: link(choosing({ held: lineKey(line) })),
					title: `${first.key.path} held ${size(first.bytes)} of this ${heap.answer.when}`,
				},
				"held by ",
				h("code", {}, fit(first.key.path, 48)),
				others.length > 0 && ` and ${counted(others.length, "other")}`,
				heap.scope.ignored.includes("moment") && `, ${heap.answer.when}`,
			)
		);
	};
}

export function findingLink(selection: Selection, { kind, holder, from, to }: Finding): Child {
	const lead = (text: string, at: string, chosen: string, against?: string): Child => {
		const moment = selection.hasTimeline && selection.atMoment(at);
		const changes = { ...moment, ...choosing({ holder: chosen }), against, baseline: undefined };
		return h("a", { href: link(changes) }, text);
	};
	if (kind === "cycle") return lead("See what is lost", "end", "[lost]");
	return holder && to && lead("See what it holds", to, holder, from);
}

/** The few holders that tell most, for the overview. */
export async function mainHolders(selection: Selection): Promise<Child> {
	const heap = await readHeap(selection);
	if (typeof heap === "string" || !heap.answer.main.length) return null;
	const { main, total, when, limits } = heap.answer;
	const rows = main.slice(0, ON_OVERVIEW).map(({ holder, type, blocks }, index) => {
		const node = heap.nodes[holder];
		if (!node || (index > 0 && node.bytes < total / 200)) return null;
		const href = link(choosing({ holder: node.key }));
		return h(
			"li",
			{},
			swatch("accent"),
			h(
				"div.who",
				{},
				h("span.place.wraps", {}, name(node.path, href), declarationLink(node)),
				h("small", {}, type > 0 && `${count(blocks)} × ${fit(heap.typeName(type), 70)}`),
			),
			h("div.much", {}, figure(node.bytes, "bytes")),
			bar(node.bytes, total),
			h("span.share", {}, share(node.bytes, total)),
		);
	});
	return card(
		"main-holders",
		heap.scope,
		["What keeps it alive", hint(when)],
		[h("a", { href: link(choosing({})) }, "All holders"), figure(total, "bytes")],
		h("ol.ranking", {}, rows),
		limits && footnote(limits),
	);
}
