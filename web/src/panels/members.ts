// Who allocated: the process tree, threads, contexts and MPI ranks.
import type { Figure, Process, Sections, Totals } from "../answers";
import { offline } from "../ask";
import { type Child, h, percent } from "../dom";
import { figureIn, metricTitle, number, time } from "../format";
import type { Level } from "../scope";
import { type Selection, link } from "../state";
import { type Column, figures, shares, table, words } from "../table";
import { type Panel, card, hint } from "../widgets";
import { stacks } from "./layout";

type Kind = "processes" | "threads" | "contexts" | "ranks";

interface Member {
	heap: Totals;
	/** Its figure of the chosen metric, at the chosen time. */
	chosen: Figure;
}

/** The rows of a section of the report, whose totals follow the window. */
async function membersOf<K extends Kind>(selection: Selection, kind: K): Promise<(Rows[K] & Member)[]> {
	const [section, chosen] = await Promise.all([
		selection.scope("window").section(kind),
		selection.scope("all").ask("members"),
	]);
	const rows = (section as unknown as Record<K, (Rows[K] & { heap: Totals })[]>)[kind];
	return rows.map((row, i) => ({ ...row, chosen: chosen[kind][i] ?? 0 }));
}

interface Rows {
	processes: Process;
	threads: Sections["threads"]["threads"][0];
	contexts: Sections["contexts"]["contexts"][0];
	ranks: Sections["ranks"]["ranks"][0];
}

function chosenTitle({ metric }: Selection): string {
	return metric.name === "peak" ? "At peak" : metricTitle(metric.name);
}

/** The chosen metric, and then the totals that it is not. `peakLevel` is what a member's highest point follows. */
function totalColumns<Row extends Member>(
	selection: Selection,
	rows: Row[],
	peakLevel: Level,
): Column<Row>[] {
	const unit = selection.resource.sized ? "bytes" : "count";
	const of = (key: string) => (row: Row) => figureIn(row.heap, key);
	const atPeak = rows.some((row) => "at_peak" in row.heap) ? "at_peak" : "peak";
	const whole = rows.reduce((sum, row) => sum + number(row.chosen), 0);
	const scope = selection.scope("window");
	const has = (metric: string): boolean => selection.resource.metrics.includes(metric);
	const totals: (Column<Row> | false)[] = [
		has("peak") && {
			...figures("At peak", unit, of(atPeak)),
			help: "Its share of the combined peak",
			scope: selection.scope("filters"),
		},
		atPeak === "at_peak" &&
			selection.isHeap && {
				...figures("Highest", unit, of("peak")),
				help: "The most that it held, whenever that was",
				scope: selection.scope(peakLevel),
			},
		has("calls") && { ...figures("Calls", "count", of("calls")), scope },
		has("bytes") && selection.resource.sized && { ...figures("Bytes", unit, of("bytes")), scope },
		has("unfreed") && { ...figures("Unfreed", unit, of("unfreed")), scope },
	];
	return [
		shares(chosenTitle(selection), selection.unit, whole, (row) => row.chosen),
		...totals
			.filter((column) => column !== false)
			.filter(({ title }) => title !== chosenTitle(selection)),
	];
}

/** A name that selects its member for the other panels. */
function selecting(selection: Selection, filter: string, word: string, text: Child): Child {
	const href = link({ panel: undefined, ...selection.only(filter, word) });
	return offline
		? h("span.name", {}, text)
		: h("a.name", { href, title: `Show only this ${filter}` }, text);
}

/** The title says which time the first column of figures is for. */
async function memberCard(selection: Selection, kind: Kind, remark: string, body: Child): Promise<Child> {
	const scope = selection.scope("all");
	const { window } = await scope.ask("totals");
	const when = window && `“${chosenTitle(selection)}” is ${window}`;
	return card(
		kind,
		scope,
		[metricTitle(kind), hint([remark, when].filter(Boolean).join("; "))],
		null,
		body,
	);
}

/** Parents before their children, each with its depth. They come in the order of their births. */
function asTree<Row extends Process>(all: Row[]): (Row & { depth: number })[] {
	const latest = new Map<number, Row>();
	const children = new Map<Row | undefined, Row[]>();
	for (const process of all) {
		const parent = latest.get(process.parent);
		if (!children.get(parent)?.push(process)) children.set(parent, [process]);
		latest.set(process.pid, process);
	}
	const rows = [];
	const below = (parent: Row | undefined, depth: number): { process: Row; depth: number }[] =>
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
	offered: ({ run }) => !run.is_inspection,
	async render(selection) {
		const { run } = selection;
		const rows = asTree(await membersOf(selection, "processes"));
		const inRam = new Map(
			(await selection.scope("processes").section("resident")).resident?.processes.map((row) => [
				row.pid,
				row,
			]),
		);
		type Row = (typeof rows)[0];
		const end = run.moments.at(-1)?.time ?? 1;
		const name = (row: Row): Child =>
			h(
				"span.place",
				{ style: { "padding-left": `${14 * Math.min(row.depth, 12)}px` }, title: row.command },
				row.depth > 0 && hint("└"),
				selecting(
					selection,
					"process",
					String(row.pid),
					row.merged ? `${row.merged} small processes` : row.command.replace(/^[^\s']*\//, ""),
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
							...figures("Most in RAM", "bytes", (row: Row) => inRam.get(row.pid)?.peak ?? 0),
							help: "The most that it alone had in RAM",
							scope: selection.scope("processes"),
						},
					]
				: []),
			...totalColumns(selection, rows, "processes"),
		];
		return memberCard(selection, "processes", "", table("processes", columns, rows));
	},
};

export const threads: Panel = {
	id: "threads",
	title: "Threads",
	group: "Run",
	icon: "M2 4c3-2.5 3 2.5 6 0s3 2.5 6 0M2 8c3-2.5 3 2.5 6 0s3 2.5 6 0M2 12c3-2.5 3 2.5 6 0s3 2.5 6 0",
	offered: ({ run }) => !run.is_inspection,
	async render(selection) {
		const rows = await membersOf(selection, "threads");
		type Row = (typeof rows)[0];
		const programs = new Map(selection.run.processes.map(({ pid, name }) => [pid, name]));
		const name = (row: Row): Child =>
			row.tid
				? selecting(selection, "thread", String(row.tid), row.name || "unnamed")
				: rows.length > 1
					? "small threads together"
					: "all threads";
		const columns: Column<Row>[] = [
			{ title: "Thread", kind: "wide", cell: name, order: (row) => row.name },
			words("TID", (row) => String(row.tid || "")),
			words("Process", (row) => `${programs.get(row.pid) ?? ""} ${row.pid}`),
			...totalColumns(selection, rows, "threads"),
		];
		return [
			await memberCard(
				selection,
				"threads",
				"by the thread that allocated",
				table("threads", columns, rows, { sort: chosenTitle(selection) }),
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
		const rows = await membersOf(selection, "contexts");
		const columns: Column<(typeof rows)[0]>[] = [
			{
				title: "Context",
				kind: "wide",
				cell: ({ name }) => selecting(selection, "context", name, name),
				order: (r) => r.name,
			},
			...totalColumns(selection, rows, "none"),
		];
		return memberCard(
			selection,
			"contexts",
			"each without those inside it",
			table("contexts", columns, rows, { sort: chosenTitle(selection) }),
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
		const rows = await membersOf(selection, "ranks");
		type Row = (typeof rows)[0];
		const programs = new Map<number, Set<string>>();
		for (const { rank, name } of selection.run.processes)
			programs.set(rank, (programs.get(rank) ?? new Set<string>()).add(name));
		const columns: Column<Row>[] = [
			{
				title: "Rank",
				cell: ({ rank }) => selecting(selection, "rank", String(rank), `rank ${rank}`),
				order: ({ rank }) => -rank,
			},
			words("Host", ({ host }) => host),
			{
				...words("Programs", ({ rank }: Row) => [...(programs.get(rank) ?? [])].join(", ")),
				kind: "wide",
			},
			...totalColumns(selection, rows, "processes"),
		];
		const remark = "each with all its processes, whose highest points are added up";
		return memberCard(selection, "ranks", remark, table("ranks", columns, rows, { sort: "Rank" }));
	},
};
