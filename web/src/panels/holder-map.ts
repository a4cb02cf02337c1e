// The treemap of holders. Each is a box with the area of what it retains, around those that lie within it.
import { type Child, fill, h, onWidth } from "../dom";
import { count, fit, share, size } from "../format";
import { choosing, link } from "../state";
import { series } from "../theme";
import { hideTip, legend, showTip, tipRow } from "../widgets";
import { type Heap, type HolderNode } from "./holder-data";

const HEIGHT = 230;
const TITLE_HEIGHT = 19;
const PADDING = 3;
const LETTER_WIDTH = 6.7;
const COLOURS = 7;

interface Box {
	x: number;
	y: number;
	width: number;
	height: number;
}

/** Lays out areas that fill `room`, the largest first, in strips whose boxes are as near to squares as can be. */
function squarify(areas: number[], room: Box): Box[] {
	const boxes: Box[] = [];
	let { x, y, width, height } = room;
	while (boxes.length < areas.length) {
		const side = Math.min(width, height);
		const [first = 0, ...rest] = areas.slice(boxes.length);
		const worstRatio = (sum: number, last: number): number =>
			Math.max((first * side ** 2) / sum ** 2, sum ** 2 / (last * side ** 2));
		const strip = [first];
		let sum = first;
		for (const area of rest) {
			if (worstRatio(sum + area, area) > worstRatio(sum, strip.at(-1) ?? 0)) break;
			strip.push(area);
			sum += area;
		}
		const depth = sum / side;
		const isColumn = width >= height;
		let along = 0;
		for (const area of strip) {
			const length = area / depth;
			boxes.push(
				isColumn
					? { x, y: y + along, width: depth, height: length }
					: { x: x + along, y, width: length, height: depth },
			);
			along += length;
		}
		if (isColumn) [x, width] = [x + depth, width - depth];
		else [y, height] = [y + depth, height - depth];
	}
	return boxes;
}

/** A holder that is nearly all one member gives its box to that, unless it is a main one. */
function drawnAs(node: HolderNode): HolderNode {
	const [first] = node.children;
	return first && node.main !== node && first.bytes > 0.97 * node.bytes ? drawnAs(first) : node;
}

export function treemap(heap: Heap, chosen: HolderNode | undefined): Child {
	const { total, parts } = heap.answer;
	const types = heap
		.typesOf(parts)
		.filter(({ bytes }) => bytes > total / 100)
		.slice(0, COLOURS)
		.map(({ key }) => key);

	function draw(outer: HolderNode | undefined, whole: number, room: Box, depth: number): Child {
		const scale = (room.width * room.height) / whole;
		const nodes = (outer?.children ?? heap.roots).filter(({ bytes }) => bytes * scale >= 16);
		const areas = nodes.map(({ bytes }) => bytes * scale);
		// The holder's own blocks and its smallest members leave a part empty.
		const rest = room.width * room.height - areas.reduce((sum, area) => sum + area, 0);
		const restAt = areas.filter((area) => area >= rest).length;
		if (rest > 1) areas.splice(restAt, 0, rest);
		const boxes = squarify(areas, room);
		if (rest > 1) boxes.splice(restAt, 1);
		return nodes.map((node, i) => drawBox(drawnAs(node), outer, boxes[i] ?? room, depth));
	}

	function drawBox(
		node: HolderNode,
		outer: HolderNode | undefined,
		{ x, y, width, height }: Box,
		depth: number,
	): Child {
		const [type] = heap.typesOf(heap.partsOf(node));
		const isMember = outer && node.path.startsWith(outer.path) && node.path !== outer.path;
		const text = isMember ? node.path.slice(outer.path.length) : node.path;
		const letters = Math.floor((width - 10) / LETTER_WIDTH);
		const hasTitle = height >= TITLE_HEIGHT && letters >= 4;
		const inside = {
			x: x + PADDING,
			y: y + TITLE_HEIGHT,
			width: width - 2 * PADDING,
			height: height - TITLE_HEIGHT - PADDING,
		};
		const tip = (event: MouseEvent): void =>
			showTip(
				event,
				h("div.tip-title", {}, node.path),
				type && h("div.tip-note", {}, `Largest type: ${fit(type.key, 100)}`),
				tipRow("Retains", `${size(node.bytes)}, ${share(node.bytes, total)}`),
				tipRow("Blocks", count(node.blocks)),
			);
		const box = h(
			"a",
			{
				href: link(choosing({ holder: node.key })),
				// The tree below leads to the same holders by the keyboard.
				tabindex: -1,
				"aria-label": node.path,
				"aria-current": node === chosen,
				onpointermove: tip,
				style: {
					left: `${x}px`,
					top: `${y}px`,
					width: `${width}px`,
					height: `${height}px`,
					"--depth": String(Math.min(depth, 3)),
					"--shade": `var(--${series(types.indexOf(type?.key ?? ""))})`,
				},
			},
			hasTitle && h("code", {}, fit(text, letters)),
			hasTitle && letters > text.length + 9 && h("small", {}, size(node.bytes)),
		);
		return [box, hasTitle && inside.height >= TITLE_HEIGHT && draw(node, node.bytes, inside, depth + 1)];
	}

	const map = h("div.treemap", { style: { height: `${HEIGHT}px` }, onpointerleave: hideTip });
	onWidth(map, (width) => fill(map, draw(undefined, total, { x: 0, y: 0, width, height: HEIGHT }, 0)));
	return [map, legend(types.map((type, i) => [series(i), h("span", { title: type }, fit(type, 30))]))];
}
