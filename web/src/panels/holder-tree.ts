// The tree of holders, whose rows open and close.
import type { HeldChange } from "../answers";
import { type Child, fill, h } from "../dom";
import { counted, size } from "../format";
import { choosing, link } from "../state";
import { bar, figure, name } from "../widgets";
import { changeFigure } from "./holder-changes";
import { type Heap, type HolderNode, isWithin } from "./holder-data";

const CHILDREN_AT_ONCE = 6;
const DEEPEST_INDENT = 14;

/** What the user has opened or closed, and whose small children are listed, by key. They outlast a new drawing. */
const opened = new Map<string, boolean>();
const listedWhole = new Set<string>();
let lastChosen: string | undefined;

export function holderTree(
	heap: Heap,
	chosen: HolderNode | undefined,
	changes?: Map<string, HeldChange>,
): Child {
	const { total } = heap.answer;
	const element = h("div.table.tight.holder-tree", { "data-table": "holder-tree" });
	if (chosen?.key !== lastChosen)
		for (let node = chosen?.above; node; node = node.above) opened.delete(node.key);
	lastChosen = chosen?.key;
	// At first the tree is open down to the main holders, and down to the members of the chosen one.
	const isOpen = (node: HolderNode): boolean =>
		opened.get(node.key) ?? (isWithin(chosen, node) || (!node.main && node.bytes > total / 20));
	const indent = (depth: number): Record<string, string> => ({
		"padding-left": `${14 * Math.min(depth, DEEPEST_INDENT)}px`,
	});

	function row(node: HolderNode, depth: number): Child {
		const key = `open ${node.key}`;
		const toggle = (): void => {
			opened.set(node.key, !isOpen(node));
			draw();
			element.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`)?.focus();
		};
		const opener = node.children.length
			? h("button.opener", {
					"aria-label": `Members of ${node.path}`,
					"aria-expanded": isOpen(node),
					"data-key": key,
					onclick: toggle,
				})
			: h("span.opener");
		const title = name(node.step, link(choosing({ holder: node.key })));
		title.dataset.key = `holder ${node.key}`;
		return [
			h(
				"tr",
				{ "data-holder": node.key, "aria-selected": node === chosen },
				h(
					"td.wide",
					{},
					h(
						"span.place",
						{ style: indent(depth) },
						opener,
						title,
						node.shared > node.bytes / 2 && h("span.badge", {}, "shared"),
					),
				),
				h(
					"td.number",
					{},
					h("span.metered", {}, figure(node.bytes, "bytes"), bar(node.bytes, total)),
				),
				changes && h("td.number", {}, changeFigure(changes.get(node.path))),
				h("td.number", {}, figure(node.blocks, "count")),
			),
			isOpen(node) && rows(node.key, node.children, depth + 1),
		];
	}

	function rows(key: string, nodes: HolderNode[], depth: number): Child {
		const isListed = (node: HolderNode, index: number): boolean =>
			listedWhole.has(key) ||
			nodes.length <= CHILDREN_AT_ONCE ||
			index < CHILDREN_AT_ONCE / 2 ||
			node.bytes > total / 100 ||
			isWithin(chosen, node);
		const rest = nodes.filter((node, index) => !isListed(node, index));
		const listAll = (): void => {
			listedWhole.add(key);
			draw();
		};
		const bytes = rest.reduce((sum, node) => sum + node.bytes, 0);
		const text = `Show ${counted(rest.length, "smaller holder")} with ${size(bytes)}`;
		return [
			nodes.filter(isListed).map((node) => row(node, depth)),
			rest.length > 0 &&
				h(
					"tr",
					{},
					h(
						"td",
						{ colspan: changes ? 4 : 3 },
						h(
							"span.place",
							{ style: indent(depth) },
							h("span.opener"),
							h("button.link", { onclick: listAll }, text),
						),
					),
				),
		];
	}

	function draw(): void {
		const head = h(
			"tr",
			{},
			h("th.wide", {}, "Holder"),
			h("th.number", { title: "The memory that would be freed without it" }, "Retains"),
			changes && h("th.number", {}, "Change"),
			h("th.number", {}, "Blocks"),
		);
		fill(element, h("table", {}, h("thead", {}, head), h("tbody", {}, rows("", heap.roots, 0))));
	}
	draw();
	return element;
}
