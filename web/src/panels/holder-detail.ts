// The card for the chosen holder, type or allocating line, which divides its blocks by the other two.
import type { Amount, Figure, HeldPart } from "../answers";
import { type Parameters, label } from "../ask";
import { type Child, h } from "../dom";
import { counted, share, size } from "../format";
import { type Selection, choosing, link } from "../state";
import { bar, card, figure, hint, name, place } from "../widgets";
import { type Heap, type HolderNode, type Sum, lineOf, sumBy } from "./holder-data";
import { declarationLink } from "./holder-links";

const LISTED = 6;

const KINDS: Partial<Record<string, string>> = {
	global: "From a global variable",
	local: "From a local variable",
	thread_local: "From a thread-local variable",
	runtime: "Held by the language’s runtime",
	globals: "From global variables that have no symbol",
	stack: "From a word on a stack that belongs to no known variable",
	mapping: "From memory that was mapped outside the heap",
	weak: "Nothing but weak references leads to it",
	garbage: "Nothing leads to it, and the next garbage collection will free it",
	lost: "Nothing leads to it, and nothing will free it",
};

/** Where a type's name came from: a word, and its meaning. */
export const EVIDENCE: Partial<Record<string, [string, string]>> = {
	runtime: ["runtime", "Named by the object’s header"],
	vtable: ["vtable", "Named by its table of virtual functions"],
	debug_info: ["debug info", "Named by a typed pointer that leads to it"],
	stack: ["stack", "Named by the template arguments of the function that allocated it"],
	content: ["content", "The type is unknown, and the name only says what its words look like"],
};

/** The largest sums. A last row has all else, so that the rows add up to `whole`. */
function list<Key>(
	id: string,
	title: string,
	whole: number,
	sums: Sum<Key>[],
	cell: (sum: Sum<Key>) => Child,
	isEstimate = false,
): Child {
	const row = (what: Child, bytes: number, blocks?: number): Child => {
		const value: Figure = isEstimate ? [bytes, 0] : bytes;
		return h(
			"li",
			{},
			what,
			hint(blocks !== undefined && !isEstimate && counted(blocks, "block")),
			figure(value, "bytes"),
			bar(bytes, whole),
		);
	};
	const listed = sums.slice(0, LISTED);
	const rest = listed.reduce((left, { bytes }) => left - bytes, whole);
	const unknown = sums.reduce((left, { bytes }) => left - bytes, whole);
	return h(
		"div.neighbours.held-list",
		{ "data-list": id },
		h("h3", {}, title),
		h(
			"ul",
			{},
			listed.map((sum) => row(cell(sum), sum.bytes, sum.blocks)),
			rest > 0 && row(hint(listed.length ? "others" : "unknown"), rest),
		),
		unknown > whole / 20 &&
			listed.length > 0 &&
			hint(`${size(unknown)} was in parts too small to be kept apart, so these figures may be low.`),
	);
}

function typeList(heap: Heap, parts: HeldPart[], whole: number): Child {
	return list("types", "Types", whole, heap.typesOf(parts), ({ key }) =>
		h("span.place", {}, name(key, link(choosing({ type: key })))),
	);
}

function holderList(heap: Heap, parts: HeldPart[], whole: number, isEstimate = false): Child {
	const cell = ({ key }: Sum<HolderNode>): Child =>
		h("span.place", {}, name(key.path, link(choosing({ holder: key.key }))));
	return list("holders", "Held by", whole, heap.holdersOf(parts), cell, isEstimate);
}

function lineList(selection: Selection, heap: Heap, parts: HeldPart[], whole: number): Child {
	const title = selection.run.is_inspection ? "Sizes" : "Allocated by";
	const cell = ({ first: [, , id] }: Sum<string>): Child => place(label(id), momentOf(selection, heap));
	return list("lines", title, whole, sumBy(parts, lineOf), cell, heap.answer.estimated);
}

/** The end is read before destructors run. Little may be live after them, so links from there keep the metric. */
function momentOf(selection: Selection, { moment }: Heap): Parameters {
	return moment.at === "end" ? {} : selection.atMoment(moment.at);
}

function detailCard(
	heap: Heap,
	title: string,
	what: Child,
	amount: Amount,
	facts: Child,
	...body: Child[]
): Child {
	const { bytes, blocks } = amount;
	const sum = h(
		"span",
		{},
		figure(bytes, "bytes"),
		hint(` in ${counted(blocks, "block")}, ${share(bytes, heap.answer.total)} of all`),
	);
	return card("held", heap.scope, title, null, h("div.chosen", {}, what, sum, facts), body);
}

export function holderDetail(selection: Selection, heap: Heap, node: HolderNode): Child {
	const parts = heap.partsOf(node);
	const sharers = new Intl.ListFormat("en-GB").format(node.sharers.split("\n").filter(Boolean));
	return detailCard(
		heap,
		"What it holds",
		h("span.name", {}, node.path),
		node,
		[
			hint(KINDS[node.kind], node.file && [", declared at ", declarationLink(node)]),
			node.shared > 0 &&
				hint(
					figure(node.shared, "bytes"),
					` of this is shared${sharers && ` with ${sharers}`}, so it would stay without this holder.`,
				),
		],
		typeList(heap, parts, node.bytes),
		lineList(selection, heap, parts, node.bytes),
	);
}

export function typeDetail(selection: Selection, heap: Heap, wanted: string): Child {
	const row = heap.answer.types.findIndex((type) => type.name === wanted && type.blocks);
	const type = heap.answer.types[row];
	if (!type) return null;
	const parts = heap.answer.parts.filter((part) => part[1] === row);
	return detailCard(
		heap,
		"Who holds this type",
		h("span.name", {}, type.name),
		type,
		hint(EVIDENCE[type.evidence]?.[1]),
		holderList(heap, parts, type.bytes),
		lineList(selection, heap, parts, type.bytes),
	);
}

export function lineDetail(selection: Selection, heap: Heap, wanted: string): Child {
	const parts = heap.answer.parts.filter((part) => lineOf(part) === wanted);
	const [sum] = sumBy(parts, lineOf);
	if (!sum) return null;
	const { estimated } = heap.answer;
	const unplaced = heap.answer.parts.reduce((bytes, part) => bytes + (lineOf(part) ? 0 : part[3]), 0);
	return detailCard(
		heap,
		selection.run.is_inspection ? "Who holds these blocks" : "Who holds what this line allocated",
		place(label(sum.first[2]), momentOf(selection, heap)),
		sum,
		[
			estimated && hint("Only samples have a stack, so these figures are estimates."),
			unplaced > sum.bytes / 20 &&
				hint(`It may have more among the ${size(unplaced)} whose origin was not kept.`),
		],
		holderList(heap, parts, sum.bytes, estimated),
		typeList(heap, parts, sum.bytes),
	);
}
