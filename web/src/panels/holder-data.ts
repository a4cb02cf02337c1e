// The types and holders of the selected moment, as a tree, with its blocks added up by holder, type and line.
import type { Amount, HeldPart, HolderRow, Label, Topics } from "../answers";
import { label, orReason } from "../ask";
import type { Scope } from "../scope";
import type { Selection } from "../state";
import { type Measured, measuredMoment } from "./measured";

export interface HolderNode extends HolderRow {
	/** Names it in the address. It is the path, with a number if an earlier holder has the same one. */
	key: string;
	above?: HolderNode;
	/** The largest first. */
	children: HolderNode[];
	/** The main holder that it is or lies within. */
	main?: HolderNode;
}

export type Sum<Key> = Amount & { key: Key; first: HeldPart };
export type Line = Pick<Label, "name" | "file" | "line">;

/** Names an allocating line in the address. The functions that were inlined on one line share it. */
export function lineKey({ name, file, line }: Line): string {
	return file ? `${file}:${line}` : name;
}

export function isWithin(node: HolderNode | undefined, outer: HolderNode): boolean {
	while (node && node !== outer) node = node.above;
	return !!node;
}

/** Adds up the parts that have the same key, the largest sum first. A part without a key is left out. */
export function sumBy<Key>(parts: HeldPart[], keyOf: (part: HeldPart) => Key | undefined): Sum<Key>[] {
	const sums = new Map<Key, Sum<Key>>();
	for (const part of parts) {
		const key = keyOf(part);
		if (key === undefined) continue;
		const sum = sums.get(key) ?? { key, first: part, bytes: 0, blocks: 0 };
		sum.bytes += part[3];
		sum.blocks += part[4];
		sums.set(key, sum);
	}
	return [...sums.values()].sort((a, b) => b.bytes - a.bytes);
}

export function lineOf([, , place]: HeldPart): string | undefined {
	return place ? lineKey(label(place)) : undefined;
}

export class Heap {
	readonly nodes: HolderNode[] = [];

	constructor(
		readonly answer: Topics["holders"],
		readonly scope: Scope,
		readonly moment: Measured,
	) {
		const main = new Set(answer.main.map(({ holder }) => holder));
		const uses = new Map<string, number>();
		for (const [index, row] of answer.holders.entries()) {
			const use = (uses.get(row.path) ?? 0) + 1;
			uses.set(row.path, use);
			const above = this.nodes[row.parent];
			const key = use > 1 ? `${row.path} (${use})` : row.path;
			const node: HolderNode = { ...row, key, above, children: [] };
			node.main = main.has(index) ? node : above?.main;
			if (row.blocks) above?.children.push(node);
			this.nodes.push(node);
		}
		for (const { children } of this.nodes) children.sort((a, b) => b.bytes - a.bytes);
	}

	/** The holders that lie within no other. */
	get roots(): HolderNode[] {
		return this.nodes[0]?.children ?? [];
	}

	typeName(row: number): string {
		return this.answer.types[row]?.name ?? "";
	}

	partsOf(node: HolderNode): HeldPart[] {
		return this.answer.parts.filter(([holder]) => isWithin(this.nodes[holder], node));
	}

	typesOf(parts: HeldPart[]): Sum<string>[] {
		return sumBy(parts, ([, type]) => this.typeName(type) || undefined);
	}

	/** Blocks count for the main holder that they lie within, if there is one. */
	holdersOf(parts: HeldPart[]): Sum<HolderNode>[] {
		return sumBy(parts, ([row]) => (row ? (this.nodes[row]?.main ?? this.nodes[row]) : undefined));
	}
}

/** The stacks are filtered as selected, and the figures are always what was live at that moment. */
function scopeAt(selection: Selection, at: string): Scope {
	const scope = selection.scope("filters").fixed({ metric: "live", at });
	return at === "peak" && selection.metric.name === "peak" ? scope.meeting("metric") : scope;
}

/** A string says why there is none. */
export async function readHeap(selection: Selection): Promise<Heap | string> {
	const { moments = [], usual } = selection.run.holders ?? {};
	const isCarried = (at: string): boolean => scopeAt(selection, at).canAsk("holders");
	const moment = selection.isHeap && measuredMoment(selection, "Read", moments, isCarried, usual);
	if (!moment) return "types and holders are only known for a heap that was recorded with --holders.";
	const scope = scopeAt(selection, moment.at);
	const answer = await orReason(scope.ask("holders"));
	return typeof answer === "string" ? answer : new Heap(answer, scope, moment);
}
