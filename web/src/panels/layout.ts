// Memory that no call allocates: threads' stacks, and binaries' variables.
import type { Binary, Stack, Variable } from "../answers";
import { type Child, h } from "../dom";
import { basename, counted, fit } from "../format";
import { type Selection, get, link } from "../state";
import { type Column, figures, shares, table, words } from "../table";
import { type Panel, card, figure, footnote, hint, name } from "../widgets";

function measured<Row>(title: string, of: (row: Row) => number | null): Column<Row> {
	const cell = (row: Row): Child => (of(row) === null ? hint("unknown") : figure(of(row) ?? 0, "bytes"));
	return { title, kind: "number", cell, order: (row) => of(row) ?? -1 };
}

function named(text: string, file: string, line: number): Child {
	return h(
		"span.place.wraps",
		{},
		name(text),
		file && h("span.where", { title: file }, basename(file), line > 0 && `:${line}`),
	);
}

export async function stacks(selection: Selection): Promise<Child> {
	const scope = selection.scope("threads");
	const rows = (await scope.section("layout")).stacks ?? [];
	const chosen = rows.find(({ tid }) => String(tid) === get("tid")) ?? rows[0];
	if (!chosen) return null;
	const title = (row: Stack): string => `${row.name || "thread"} ${row.tid}`;
	const columns: Column<Stack>[] = [
		{
			title: "Thread",
			kind: "wide",
			order: title,
			cell: (row) => h("a.name", { href: link({ tid: String(row.tid) }) }, title(row)),
		},
		measured("Deepest", (row) => row.deepest),
		figures("Frames seen", "bytes", (row) => row.seen),
		measured("In RAM", (row) => row.resident),
		measured("Limit", (row) => row.limit),
	];
	const frames: Column<Stack["functions"][0]>[] = [
		{
			title: "Function, outermost first",
			kind: "wide",
			cell: (row) => named(row.function, row.file, row.line),
		},
		figures("Frames", "count", (row) => row.frames),
		shares("Stack", "bytes", chosen.seen, (row) => row.bytes),
	];
	return h(
		"div.columns",
		{},
		card(
			"stacks",
			scope,
			"Stacks",
			null,
			table("stacks", columns, rows, { dress: (row) => ({ "aria-selected": row === chosen }) }),
		),
		chosen.functions.length > 0 &&
			card(
				"deepest",
				scope,
				`Deepest stack of ${title(chosen)}`,
				null,
				table("deepest", frames, chosen.functions),
				!chosen.instrumented && footnote("It is the deepest at which the thread allocated."),
			),
	);
}

export const globals: Panel = {
	id: "globals",
	title: "Globals",
	group: "Memory",
	icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3.2 3.4-3.2 8.6 0 12M8 2c3.2 3.4 3.2 8.6 0 12",
	offered: ({ run }) => run.has_globals,
	async render(selection) {
		const scope = selection.scope("none");
		const binaries = (await scope.section("layout")).globals ?? [];
		const variables = binaries.flatMap(({ binary, variables: own }) =>
			own.map((row) => ({ ...row, binary })),
		);
		type Row = Variable & { binary: string };
		const whole = binaries.reduce((sum, { bytes }) => sum + bytes, 0);
		const columns: Column<Row>[] = [
			{
				title: "Variable",
				kind: "wide",
				order: (row) => row.name,
				cell: (row) =>
					named(row.name + (row.thread_local ? " (per thread)" : ""), row.file, row.line),
			},
			words("Binary", (row) => fit(basename(row.binary), 30)),
			shares("Size", "bytes", whole, (row) => row.bytes),
			measured("In RAM", (row) => row.resident),
		];
		const binaryColumns: Column<Binary>[] = [
			{ ...words("Binary", (row: Binary) => basename(row.binary)), kind: "wide" },
			figures("Size", "bytes", (row) => row.bytes),
			measured("In RAM", (row) => row.resident),
			figures("Per thread", "bytes", (row) => row.thread_local),
		];
		return h(
			"div.columns.globals",
			{},
			card(
				"variables",
				scope,
				"Largest variables",
				null,
				variables.length > 0 && table("variables", columns, variables, { sort: "Size" }),
				footnote("heaptally run --track memory,globals lists the small ones too."),
			),
			card(
				"binaries",
				scope,
				["Data of each binary", hint(counted(binaries.length, "file"))],
				null,
				table("binaries", binaryColumns, binaries, { sort: "Size" }),
			),
		);
	},
};
