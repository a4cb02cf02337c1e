// Maps of the heaps' pages: which hold data in use, and which hold freed memory that malloc keeps.
import type { Heap } from "../answers";
import { label } from "../ask";
import { type Child, fill, h, onWidth, prepare } from "../dom";
import { counted, number, size } from "../format";
import { type Selection, positions } from "../state";
import { mix, themed } from "../theme";
import {
	type Panel,
	card,
	empty,
	figure,
	footnote,
	hideTip,
	hint,
	legend,
	place,
	showTip,
	tipRow,
} from "../widgets";
import { measuredMoment } from "./measured";
import { rankingList } from "./ranking";

const CELL = 15;

function describe(heap: Heap, index: number): Child {
	const [used = 0, kept = 0] = heap.tiles[index] ?? [];
	const address = BigInt(heap.start) + BigInt(index * heap.tile_bytes);
	return [
		h("div.tip-title.name", {}, `0x${address.toString(16)} · ${size(heap.tile_bytes)}`),
		tipRow("in use", figure(used, "bytes")),
		tipRow("freed, still in RAM", figure(kept, "bytes")),
	];
}

/** Who keeps a tile in RAM: its own foremost block, or for a free one that of the next tile in use above. */
function culprit(heap: Heap, index: number): Child {
	const [used, kept, blocks] = heap.tiles[index] ?? [];
	if (!used && !kept) return h("p", {}, "These pages are not in RAM.");
	const [, , , id, bytes = 0, pinned = 0] = heap.tiles.slice(index).find((tile) => tile[2]) ?? [];
	if (id === undefined) return h("p", {}, "No live block lies above: this is the heap’s free end.");
	const which = !blocks
		? "No live block is here. Of the nearest above, the one that pins most is "
		: blocks === 1
			? "One live block is here: "
			: `${counted(blocks, "live block")} are here. ${pinned ? "The one that pins most" : "The largest"} is `;
	return [
		h(
			"p",
			{},
			which,
			size(bytes),
			pinned > 0 && `, with ${size(pinned)} of freed memory just below it`,
			", from",
		),
		place(label(id)),
	];
}

function pageMap(heap: Heap): HTMLElement {
	const canvas = h("canvas") as HTMLCanvasElement;
	const outline = h("div.outline", { hidden: true });
	const chosen = h("div.page-detail", { role: "status" });
	let columns = 1;
	const id = `page ${heap.pid} ${heap.start}`;
	let current = 0;
	const indexAt = (event: MouseEvent): number | undefined => {
		const { left, top } = canvas.getBoundingClientRect();
		const column = Math.floor((event.clientX - left) / CELL);
		const index = Math.floor((event.clientY - top) / CELL) * columns + column;
		return column < columns && heap.tiles[index] ? index : undefined;
	};
	const choose = (index: number | undefined): void => {
		if (index === undefined || !heap.tiles[index]) return;
		current = index;
		positions.set(id, index * heap.tile_bytes);
		outline.hidden = false;
		outline.style.left = `${(index % columns) * CELL}px`;
		outline.style.top = `${Math.floor(index / columns) * CELL}px`;
		fill(chosen, describe(heap, index), culprit(heap, index));
	};
	const holder = h(
		"div.page-map",
		{
			tabindex: 0,
			role: "application",
			"aria-label": "Page map. Use the arrow keys.",
			"data-key": id,
			onclick: (event) => choose(indexAt(event)),
			onmouseleave: hideTip,
			onmousemove(event) {
				const index = indexAt(event);
				if (index === undefined) hideTip();
				else showTip(event, describe(heap, index));
			},
			onkeydown(event) {
				const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[
					event.key
				];
				if (!step) return;
				event.preventDefault();
				choose(outline.hidden ? 0 : current + step);
			},
		},
		canvas,
		outline,
	);
	onWidth(holder, (width) => {
		columns = Math.max(Math.floor(width / CELL), 1);
		const pen = prepare(canvas, width, Math.ceil(heap.tiles.length / columns) * CELL);
		const colours = [themed("part-live"), themed("kept-page")];
		const absent = mix(themed("rest"), themed("surface"), 0.2);
		heap.tiles.forEach(([used, kept], index) => {
			const x = (index % columns) * CELL;
			let bottom = Math.floor(index / columns) * CELL + CELL - 1;
			pen.fillStyle = absent;
			pen.fillRect(x, bottom, CELL - 1, 1 - CELL);
			let room = CELL - 1;
			[used, kept].forEach((bytes, i) => {
				// A few live bytes are what pins a page, so they must not round to nothing.
				const height = Math.min(
					bytes ? Math.max(Math.round((bytes / heap.tile_bytes) * (CELL - 1)), 2) : 0,
					room,
				);
				pen.fillStyle = colours[i] ?? absent;
				pen.fillRect(x, bottom, CELL - 1, -height);
				bottom -= height;
				room -= height;
			});
		});
		const offset = positions.get(id);
		if (offset !== undefined) choose(Math.floor(offset / heap.tile_bytes));
	});
	return h("div", {}, holder, chosen);
}

function heapSection(selection: Selection, heap: Heap): Child {
	const program = selection.run.processes.find(({ pid }) => pid === heap.pid)?.name ?? "";
	return h(
		"div.heap",
		{},
		h(
			"div.strip",
			{},
			h("h3", {}, `${program} ${heap.pid} · ${heap.kind}`),
			h("span", {}, figure(heap.used, "bytes"), " in use"),
			h("span", {}, figure(heap.kept, "bytes"), " kept"),
			hint(`each square is ${size(heap.tile_bytes)}`),
		),
		pageMap(heap),
	);
}

async function pinners(selection: Selection, at: string, when: string): Promise<Child> {
	const scope = selection.scope("filters").fixed({ metric: "pinned", at });
	// A sampled run has the pages, but not the blocks that pin them.
	const ranking = await scope.ask("ranking").catch(() => undefined);
	const changes = scope.canAsk("totals") ? scope.changes : { ...scope.changes, at: undefined };
	return (
		!!ranking?.places.length &&
		card(
			"pinned",
			scope,
			["Who pins freed memory", hint(when)],
			figure(ranking.total, "bytes"),
			rankingList(
				ranking,
				"bytes",
				() => "part-kept",
				({ other, asked }) => `by ${counted(number(other), "block")}, ${size(number(asked))}`,
				changes,
			),
		)
	);
}

export const pages: Panel = {
	id: "pages",
	title: "Heap pages",
	group: "Memory",
	icon: "M2 2h12v12H2zM2 6h12M2 10h12M6 2v12M10 2v12",
	offered: ({ run, isHeap }) => isHeap && !!run.resident?.has_heaps,
	async render(selection) {
		const processes = selection.scope("processes");
		const { peak, moments, end } = await processes.ask("ledgers");
		const snapshots = selection.run.moments
			.map(({ address }) => address)
			.filter((address) => Object.hasOwn(moments, address));
		const all = [peak ? "peak" : [], snapshots, end ? "end" : []].flat();
		const measured = measuredMoment(selection, "Measured", all, (at) =>
			processes.canAsk("heaps", { at }),
		);
		const { at, when } = measured ?? { at: "end", when: "at the end" };
		const isPeak = at === "peak" && selection.metric.name === "peak";
		const scope = processes.fixed({ at }).meeting(...(isPeak ? ["metric" as const] : []));
		const [{ heaps, omitted }, pinning] = await Promise.all([
			scope.ask("heaps"),
			pinners(selection, at, when),
		]);
		return h(
			"div.columns.pages",
			{},
			card(
				"pages",
				scope,
				["Heap pages", hint(when, "; click a square to see who keeps it")],
				measured?.menu,
				heaps.length
					? [
							legend([
								["part-live", "in use"],
								["kept-page", "freed, still in RAM"],
								["line", "not in RAM"],
							]),
							heaps.map((heap) => heapSection(selection, heap)),
						]
					: empty(
							"No heap was mapped then",
							"Only the largest heaps are, at the peak, at snapshots and at the end.",
						),
				omitted > 0 && footnote(`${counted(omitted, "smaller heap")} not shown.`),
				measured?.footnote,
			),
			pinning,
		);
	},
};
