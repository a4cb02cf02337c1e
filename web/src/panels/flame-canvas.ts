// Draws a tree as a flame graph that hangs from its root, and follows the mouse and the arrow keys over it.
import type { Figure, Label, Tree } from "../answers";
import { label } from "../ask";
import { type Child, fill, h, onWidth, prepare } from "../dom";
import { counted, fit, number, where } from "../format";
import { themed } from "../theme";
import { hideTip, showTip } from "../widgets";

export interface Frame {
	label: Label;
	name: string;
	key: string;
	depth: number;
	joined: number;
	/** The weight to its left. */
	offset: number;
	total: Figure;
	other?: Figure;
	parent?: Frame;
	children: Frame[];
}

interface Hooks {
	colour: (frame: Frame) => string;
	caption: (frame: Frame) => string;
	describe: (frame: Frame) => Child;
	zoom: (frame: Frame) => void;
}

const ROW = 20;
const BAND_ROWS = 16;
const FOLDED_ROW = 4;
/** Callers that nearly everything passes through are folded, if there are more than this. */
const LONGEST_TRUNK = 6;
/** How many callers of the zoomed frame stay in sight. */
const ANCESTORS = 3;

/** The root comes first. */
export function layOut(tree: Tree): Frame[] {
	const { lines } = tree;
	const path: Frame[] = [];
	return tree.label.map((id, i) => {
		const [depth = 0, joined = 0, total = 0] = [tree.depth[i], tree.joined[i], tree.total[i]];
		const parent = path[depth - 1];
		const before = parent?.children.at(-1);
		// Where functions are known by name alone, the label's file is that of only one of them.
		const own = tree.by_file ? label(id) : { ...label(id), file: "", key: label(id).nameKey };
		const name = own.name + (lines && own.line ? ` ${where(own)}` : "");
		const frame: Frame = {
			label: own,
			depth,
			joined,
			total,
			parent,
			children: [],
			name: !parent ? "all" : joined ? counted(joined, "smaller frame") : name,
			key: lines ? own.lineKey : tree.by_file ? own.key : own.nameKey,
			offset: before ? before.offset + number(before.total) : (parent?.offset ?? 0),
			other: tree.other?.[i],
		};
		parent?.children.push(frame);
		return (path[depth] = frame);
	});
}

export function pathOf(frame: Frame): string {
	const keys = [];
	for (let at = frame; at.parent; at = at.parent) keys.push(at.key);
	return keys.reverse().join(".");
}

/** The root, if the tree has no such path. */
export function findFrame(frames: Frame[], path: string | undefined): Frame {
	const [root] = frames;
	if (!root) throw new Error("The tree has no root.");
	const step = (at: Frame | undefined, key: string): Frame | undefined =>
		at?.children.find((child) => child.key === key);
	return (path ? path.split(".").reduce(step, root) : root) ?? root;
}

/** How many rows below `frame` have one frame with nine tenths of its weight. */
export function trunkLength(frame: Frame): number {
	let length = 0;
	for (let at = frame.children[0]; at && number(at.total) >= 0.9 * number(frame.total); at = at.children[0])
		length++;
	return length > LONGEST_TRUNK ? length : 0;
}

export class FlameCanvas {
	readonly element: HTMLElement;
	/** A deep graph is many screens high, so it is cut into bands, each drawn when it comes into sight. */
	private readonly bands: HTMLCanvasElement[] = [];
	private readonly watcher = new IntersectionObserver((entries) => this.reveal(entries), {
		rootMargin: "200px",
	});
	private readonly outline = h("div.outline", { hidden: true });
	private readonly spoken = h("div.spoken", { "aria-live": "polite" });
	private readonly rows: Frame[][] = [];
	/** Where each row starts, and where the last one ends. */
	private readonly tops = [0];
	private readonly firstDepth: number;
	private width = 0;
	private matches?: (frame: Frame) => boolean;
	private current: Frame;

	constructor(
		private readonly zoomed: Frame,
		foldedRows: number,
		private readonly hooks: Hooks,
	) {
		this.current = zoomed;
		this.firstDepth = Math.max(zoomed.depth - ANCESTORS, 0);
		for (let at = zoomed.parent; at && at.depth >= this.firstDepth; at = at.parent)
			this.rows.unshift([at]);
		for (let row = [zoomed]; row.length; row = row.flatMap((frame) => frame.children))
			this.rows.push(row);
		this.rows.forEach((_, i) => {
			const below = i + this.firstDepth - zoomed.depth;
			this.tops.push(this.top(i) + (below > 0 && below <= foldedRows ? FOLDED_ROW : ROW));
		});
		for (let row = 0; row < this.rows.length; row += BAND_ROWS) {
			const style = { height: `${this.top(row + BAND_ROWS) - this.top(row)}px` };
			this.bands.push(h("canvas", { style, width: 1, height: 1 }) as HTMLCanvasElement);
		}
		this.element = h(
			"div.flame",
			{
				tabindex: 0,
				role: "application",
				"aria-label": "Flame graph. Use the arrow keys.",
				"data-key": "graph",
				onmousemove: (event) => this.point(this.frameAt(event), event),
				onmouseleave: () => this.point(undefined),
				onblur: () => this.point(undefined),
				onclick: (event) => this.zoom(this.frameAt(event)),
				onkeydown: (event) => this.onKey(event),
			},
			this.bands,
			this.outline,
			this.spoken,
		);
		onWidth(this.element, (width) => {
			this.width = width;
			this.draw();
		});
	}

	highlight(matches?: (frame: Frame) => boolean): void {
		this.matches = matches;
		if (this.width) this.draw();
	}

	private top(row: number): number {
		return this.tops[Math.min(row, this.tops.length - 1)] ?? 0;
	}

	private box(frame: Frame): { x: number; y: number; width: number; height: number } {
		const y = this.top(frame.depth - this.firstDepth);
		const height = this.top(frame.depth - this.firstDepth + 1) - y - 1;
		if (frame.depth < this.zoomed.depth) return { x: 0, y, width: this.width, height };
		const scale = this.width / number(this.zoomed.total);
		return {
			x: (frame.offset - this.zoomed.offset) * scale,
			y,
			width: number(frame.total) * scale,
			height,
		};
	}

	private draw(): void {
		this.watcher.disconnect();
		for (const band of this.bands) {
			if (band.getBoundingClientRect().top < innerHeight) this.drawBand(band);
			else this.watcher.observe(band);
		}
	}

	private reveal(entries: IntersectionObserverEntry[]): void {
		for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
			this.watcher.unobserve(target);
			this.drawBand(target as HTMLCanvasElement);
		}
	}

	private drawBand(band: HTMLCanvasElement): void {
		const first = this.bands.indexOf(band) * BAND_ROWS;
		const pen = prepare(band, this.width, this.top(first + BAND_ROWS) - this.top(first));
		pen.translate(0, -this.top(first));
		const [ink, match] = [themed("text"), themed("match")];
		pen.font = `11.5px ${themed("mono")}`;
		pen.textBaseline = "middle";
		const letter = pen.measureText("m").width;
		for (const frame of this.rows.slice(first, first + BAND_ROWS).flat()) {
			const { x, y, width, height } = this.box(frame);
			if (width < 0.3) continue;
			const above = frame.depth < this.zoomed.depth;
			const matched = !frame.joined && frame.parent && this.matches?.(frame);
			pen.globalAlpha = above || (this.matches && !matched) ? 0.45 : 1;
			pen.fillStyle = matched ? match : this.hooks.colour(frame);
			if (width < 6 || height < FOLDED_ROW) {
				pen.fillRect(x, y, Math.max(width - 0.5, 0.5), height);
				continue;
			}
			pen.beginPath();
			pen.roundRect(x, y, width - 1, height, 2.5);
			pen.fill();
			const room = Math.floor((width - 9) / letter);
			if (room < 4) continue;
			const name = fit(frame.name, room);
			const caption = this.hooks.caption(frame);
			pen.fillStyle = matched ? "#1a1a1a" : ink;
			pen.fillText(name, x + 5, y + ROW / 2, width - 8);
			if (above || name.length + caption.length + 2 > room) continue;
			pen.globalAlpha *= 0.66;
			pen.fillText(caption, x + width - 6 - caption.length * letter, y + ROW / 2);
		}
	}

	private frameAt(event: MouseEvent): Frame | undefined {
		const { left, top } = this.element.getBoundingClientRect();
		return this.rows[this.tops.findIndex((y) => y > event.clientY - top) - 1]?.find((frame) => {
			const { x, width } = this.box(frame);
			return event.clientX - left >= x && event.clientX - left < x + width;
		});
	}

	/** Without a place for the tip, it goes under the frame. */
	private point(frame: Frame | undefined, at?: MouseEvent): void {
		this.outline.hidden = !frame;
		if (!frame) return hideTip();
		const { x, y, width, height } = this.box(frame);
		Object.assign(this.outline.style, {
			left: `${x}px`,
			top: `${y}px`,
			height: `${height}px`,
			width: `${Math.max(width - 1, 2)}px`,
		});
		if (!at) this.outline.scrollIntoView({ block: "nearest" });
		const { left, top } = this.outline.getBoundingClientRect();
		// The server cut a zoomed graph down to its branch, so the figures above that are not whole.
		const content =
			frame.depth < this.zoomed.depth
				? `Zoom out to ${fit(frame.name, 80)}`
				: this.hooks.describe(frame);
		showTip(at ?? { clientX: left, clientY: top + ROW / 2 }, content);
	}

	private zoom(frame: Frame | undefined): void {
		const target = frame?.joined ? frame.parent : frame;
		if (target) this.hooks.zoom(target);
	}

	private onKey(event: KeyboardEvent): void {
		const { current } = this;
		const row = this.rows[current.depth - this.firstDepth] ?? [];
		const moves: Partial<Record<string, Frame>> = {
			ArrowUp: current === this.zoomed ? current : current.parent,
			ArrowDown: current.children[0] ?? current,
			ArrowLeft: row[row.indexOf(current) - 1] ?? current,
			ArrowRight: row[row.indexOf(current) + 1] ?? current,
		};
		if (event.key === "Enter") this.zoom(current);
		if (event.key === "Escape") this.zoom(this.zoomed.parent);
		const next = moves[event.key];
		if (!next) return;
		event.preventDefault();
		this.point((this.current = next));
		fill(this.spoken, `${next.name}, ${this.hooks.caption(next)}`);
	}
}
