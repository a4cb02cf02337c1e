// Who allocated: the process tree, threads, contexts and MPI ranks.
import type { Process, Totals } from "../answers";
import { offline } from "../ask";
import { type Child, h, percent } from "../dom";
import { figureIn, time } from "../format";
import { type Selection, link } from "../state";
import { type Column, figures, shares, table, words } from "../table";
import { type Panel, card, hint } from "../widgets";
import { stacks } from "./layout";

/** The columns that every member has. */
function totalColumns<Row extends { heap: Totals }>(selection: Selection, rows: Row[]): Column<Row>[] {
	const unit = selection.resource.sized ? "bytes" : "count";
	const of = (key: string) => (row: Row) => figureIn(row.heap, key);
	const atPeak = rows.some((row) => "at_peak" in row.heap) ? "at_peak" : "peak";
	const whole = rows.reduce((sum, row) => sum + (row.heap[atPeak] ?? 0), 0);
	const own = { ...figures("Own peak", unit, of("peak")), help: "Its highest point, whenever that was" };
	return [
		{ ...shares("At peak", unit, whole, of(atPeak)), help: "Its share of the combined peak" },
		...(atPeak === "at_peak" && selection.isHeap ? [own] : []),
		figures("Calls", "count", of("calls")),
		...(selection.resource.sized ? [figures("Bytes", unit, of("bytes"))] : []),
		figures("Unfreed", unit, of("unfreed")),
	];
}

/** A name that selects its member for the other panels. */
function selecting(filter: string, word: string, text: Child): Child {
	const href = link({ panel: undefined, [filter]: word });
	return offline
		? h("span.name", {}, text)
		: h("a.name", { href, title: `Show only this ${filter}` }, text);
}

function scopeHint(selection: Selection): Child {
	return selection.scope.to !== undefined && hint("calls, bytes and unfreed follow the window");
}

/** Parents before their children, each with its depth. They come in the order of their births. */
function asTree(all: Process[]): (Process & { depth: number })[] {
	const latest = new Map<number, Process>();
	const children = new Map<Process | undefined, Process[]>();
	for (const process of all) {
		const parent = latest.get(process.parent);
		if (!children.get(parent)?.push(process)) children.set(parent, [process]);
		latest.set(process.pid, process);
	}
	const rows = [];
	const below = (parent: Process | undefined, depth: number): { process: Process; depth: number }[] =>
		(children.get(parent) ?? []).map((process) => ({ process, depth })).reverse();
	for (let pending = below(undefined, 0), next; (next = pending.pop());) {
		rows.push({ ...next.process, depth: next.depth });
		pending.push(...below(next.process, next.depth + 1));
	}
	return rows;
}

export const processes: Panel = {
	id: "processes",
	title: "Processes",
	group: "Run",
	icon: "M3 2v10.5h4M3 7h4M7 5h7v4H7zM7 10.5h7v4H7z",
	async render(selection) {
		const { run } = selection;
		const rows = asTree((await selection.section("processes")).processes);
		const inRam = new Map(
			(await selection.section("resident")).resident?.processes.map((row) => [row.pid, row]),
		);
		type Row = (typeof rows)[0];
		const end = run.moments.at(-1)?.time ?? 1;
		const name = (row: Row): Child =>
			h(
				"span.place",
				{ style: { "padding-left": `${14 * Math.min(row.depth, 12)}px` }, title: row.command },
				row.depth > 0 && hint("└"),
				selecting(
					"process",
					String(row.pid),
					row.merged ? `${row.merged} small processes` : row.command,
				),
				!row.recorded && h("span.badge.warn", {}, "not recorded"),
				inRam.get(row.pid)?.oom_killed && h("span.badge.bad", {}, "out of memory"),
				!!row.exit && h("span.badge.bad", {}, `exit ${row.exit}`),
			);
		const life = (row: Row): Child =>
			h(
				"span.bar.life",
				{ title: `${time(run, row.start)} to ${time(run, row.end)}` },
				h("i", {
					style: {
						"margin-left": percent(row.start / end),
						width: percent((row.end - row.start) / end),
					},
				}),
			);
		const columns: Column<Row>[] = [
			{ title: "Process", kind: "wide", cell: name },
			words("PID", (row) => String(row.pid)),
			{ title: "Ran", kind: "chart", cell: life, order: (row) => row.end - row.start },
			...(inRam.size && selection.isHeap
				? [
						{
							...figures("In RAM", "bytes", (row: Row) => inRam.get(row.pid)?.peak ?? 0),
							help: "The most that it alone had in RAM",
						},
					]
				: []),
			...totalColumns(selection, rows),
		];
		return card(
			"processes",
			["Processes", scopeHint(selection)],
			null,
			table("processes", columns, rows),
		);
	},
};

export const threads: Panel = {
	id: "threads",
	title: "Threads",
	group: "Run",
	icon: "M2 4c3-2.5 3 2.5 6 0s3 2.5 6 0M2 8c3-2.5 3 2.5 6 0s3 2.5 6 0M2 12c3-2.5 3 2.5 6 0s3 2.5 6 0",
	async render(selection) {
		const rows = (await selection.section("threads")).threads;
		type Row = (typeof rows)[0];
		const programs = new Map(selection.run.processes.map(({ pid, name }) => [pid, name]));
		const name = (row: Row): Child =>
			row.tid
				? selecting("thread", String(row.tid), row.name || "unnamed")
				: rows.length > 1
					? "small threads together"
					: "all threads";
		const columns: Column<Row>[] = [
			{ title: "Thread", kind: "wide", cell: name, order: (row) => row.name },
			words("TID", (row) => String(row.tid || "")),
			words("Process", (row) => `${programs.get(row.pid) ?? ""} ${row.pid}`),
			...totalColumns(selection, rows),
		];
		return [
			card(
				"threads",
				["Threads", hint("by the thread that allocated"), scopeHint(selection)],
				null,
				table("threads", columns, rows, { sort: "At peak" }),
			),
			selection.run.has_stacks && (await stacks(selection)),
		];
	},
};

export const contexts: Panel = {
	id: "contexts",
	title: "Contexts",
	group: "Run",
	icon: "M2 2h6l6 6-6 6-6-6zM5.25 5.25h.1",
	offered: ({ run }) => run.context_count > 0,
	async render(selection) {
		const rows = (await selection.section("contexts")).contexts;
		const columns: Column<(typeof rows)[0]>[] = [
			{
				title: "Context",
				kind: "wide",
				cell: ({ name }) => selecting("context", name, name),
				order: (r) => r.name,
			},
			...totalColumns(selection, rows),
		];
		return card(
			"contexts",
			["Contexts", hint("each without those inside it"), scopeHint(selection)],
			null,
			table("contexts", columns, rows, { sort: "At peak" }),
		);
	},
};

export const ranks: Panel = {
	id: "ranks",
	title: "Ranks",
	group: "Run",
	icon: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
	offered: ({ run }) => run.processes.some(({ rank }) => rank >= 0),
	async render(selection) {
		const rows = (await selection.section("processes")).processes.filter(
			({ rank }) => rank !== undefined,
		);
		const hosts = new Map(selection.run.processes.map(({ pid, rank, host }) => [`${rank} ${pid}`, host]));
		const columns: Column<Process>[] = [
			{
				title: "Rank",
				cell: ({ rank }) => selecting("rank", String(rank), `rank ${rank}`),
				order: ({ rank = 0 }) => -rank,
			},
			words("Host", ({ rank, pid }) => hosts.get(`${rank} ${pid}`) ?? ""),
			{ ...words("Process", ({ command }: Process) => command), kind: "wide" },
			...totalColumns(selection, rows),
		];
		return card(
			"ranks",
			["Ranks", scopeHint(selection)],
			null,
			table("ranks", columns, rows, { sort: "Rank" }),
		);
	},
};
