// The panel of what --holders or `inspect` found: what the blocks are, and what keeps them alive.
import type { TypeRow } from "../answers";
import { type Child, fill, h } from "../dom";
import { capital } from "../format";
import { type Selection, choosing, get, link, note } from "../state";
import { type Column, figures, shares, table } from "../table";
import { type Panel, card, empty, figure, footnote, hint, name, searchBox } from "../widgets";
import { type Changes, changeFigure, changesCard, changesMenu, readChanges } from "./holder-changes";
import { type Heap, type HolderNode, readHeap } from "./holder-data";
import { EVIDENCE, holderDetail, lineDetail, typeDetail } from "./holder-detail";
import { treemap } from "./holder-map";
import { holderTree } from "./holder-tree";

function typesCard(heap: Heap, changes: Changes | undefined): Child {
	const { types, total, narrowed, when } = heap.answer;
	const changed = new Map(changes?.types.map((row) => [row.name, row]));
	const columns: (Column<TypeRow> | false | undefined)[] = [
		{
			title: "Type",
			kind: "wide",
			order: (row) => row.name,
			cell: (row) => h("span.place", {}, name(row.name, link(choosing({ type: row.name })))),
		},
		!changes && {
			title: "Evidence",
			order: (row) => row.evidence,
			cell: ({ evidence }) =>
				h("span.hint", { title: EVIDENCE[evidence]?.[1] }, EVIDENCE[evidence]?.[0]),
		},
		shares("Bytes", "bytes", total, (row) => row.bytes),
		changes && {
			title: "Change",
			kind: "number",
			order: (row) => changed.get(row.name)?.change ?? 0,
			cell: (row) => changeFigure(changed.get(row.name)),
		},
		figures("Blocks", "count", (row) => row.blocks),
		!narrowed && {
			...figures("Retains", "bytes", (row: TypeRow) => row.retained),
			help: "Its blocks, and all that only they keep alive",
		},
	];
	const body = h("div");
	const draw = (text: string): void => {
		const rows = types.filter(
			(row) => row.name && row.blocks && row.name.toLowerCase().includes(text.toLowerCase()),
		);
		const dress = (row: TypeRow): Record<string, boolean> => ({
			"aria-selected": row.name === get("type"),
		});
		fill(
			body,
			rows.length
				? table(
						"types",
						columns.filter((column) => !!column),
						rows,
						{ sort: "Bytes", dress },
					)
				: footnote("No type matches."),
		);
	};
	draw(get("search") ?? "");
	const box = searchBox("Search the types", get("search") ?? "", (text) => {
		note({ search: text });
		draw(text);
	});
	return card("types", heap.scope, ["Types", hint(when)], box, body);
}

/** The one in the address. Without any choice, it is the one that grew most, or else the largest main one. */
function chosenHolder(heap: Heap, changes: Changes | undefined): HolderNode | undefined {
	const find = (key: string | undefined): HolderNode | undefined =>
		heap.nodes.find((node) => node.above && node.blocks && node.key === key);
	if (get("holder") ?? get("type") ?? get("held")) return find(get("holder"));
	return find(changes?.main[0]) ?? heap.nodes[heap.answer.main[0]?.holder ?? -1];
}

function detail(selection: Selection, heap: Heap, chosen: HolderNode | undefined): Child {
	const [type, line] = [get("type"), get("held")];
	const found = chosen
		? holderDetail(selection, heap, chosen)
		: type
			? typeDetail(selection, heap, type)
			: line
				? lineDetail(selection, heap, line)
				: null;
	const advice = `${get("holder") ?? type ?? line ?? "It"} has little or nothing ${heap.answer.when}.`;
	return found ?? card("held", heap.scope, "What it holds", null, empty("Nothing to show", advice));
}

export const holders: Panel = {
	id: "holders",
	title: "Holders",
	group: "Memory",
	icon: "M2 2h12v12H2zM9 2v12M9 8h5M2 10h7",
	offered: ({ run, isHeap }) => isHeap && !!run.holders,
	async render(selection) {
		const heap = await readHeap(selection);
		if (typeof heap === "string")
			return card(
				"holder-tree",
				selection.scope("all"),
				"Holders",
				null,
				empty("No holders are known here", capital(heap)),
			);
		const { answer, moment, scope } = heap;
		const compared = await readChanges(selection, heap);
		const changes = typeof compared === "object" ? compared : undefined;
		const chosen = chosenHolder(heap, changes);
		const unlisted = heap.roots.reduce((left, { bytes }) => left - bytes, answer.total);
		const tree = card(
			"holder-tree",
			scope,
			["What keeps it alive", hint(answer.when)],
			[moment.menu, changesMenu(selection, heap), figure(answer.total, "bytes")],
			heap.roots.length
				? [
						treemap(heap, chosen),
						holderTree(
							heap,
							chosen,
							changes && new Map(changes.holders.map((row) => [row.path, row])),
						),
					]
				: empty("Nothing was held", "Choose another moment, or remove a filter."),
			unlisted > answer.total / 100 &&
				footnote(
					"Another ",
					figure(unlisted, "bytes"),
					" is in holders that were each too small to be kept.",
				),
			answer.limits && footnote(answer.limits),
			moment.footnote,
		);
		if (!heap.roots.length) return [compared && changesCard(selection, heap, compared), tree];
		return [
			compared && changesCard(selection, heap, compared),
			h(
				"div.columns.holders",
				{},
				h("div.rows", {}, tree, typesCard(heap, changes)),
				detail(selection, heap, chosen),
			),
		];
	},
};
