// What --leaks found, and what was left of a tracked resource.
import type { Holder, Unreleased } from "../answers";
import { type Parameters, label } from "../ask";
import { type Child, h } from "../dom";
import { basename, counted, number } from "../format";
import type { Scope } from "../scope";
import { type Selection, get, link } from "../state";
import { type Column, figures, table, words } from "../table";
import { type Panel, card, empty, figure, footnote, hint, name, place, scopeNote, swatch } from "../widgets";
import { measuredMoment } from "./measured";
import { rankingList } from "./ranking";

const CLASSES: Partial<Record<string, { colour: string; meaning: string }>> = {
	definite: { colour: "series-5", meaning: "nothing points to them" },
	indirect: { colour: "series-1", meaning: "only lost blocks point to them" },
	possible: { colour: "series-6", meaning: "only pointers into their middle lead to them" },
	reachable: { colour: "series-0", meaning: "never freed, but still pointed to" },
};

/** The changes that make other panels show the blocks of a class. Only the lost ones have a metric of their own. */
function changesFor(selection: Selection, scope: Scope, isLost: boolean): Parameters {
	const { at } = scope.changes;
	const lost = { ...scope.changes, at: at === "end" ? undefined : at };
	if (isLost && selection.scope("filters").canAsk("totals", lost)) return lost;
	if (selection.run.is_inspection) return { metric: "unfreed" };
	return { ...scope.changes, metric: "live", at: at ?? "end" };
}

async function scan(selection: Selection): Promise<Child> {
	const { resource } = selection;
	const unit = resource.sized ? "bytes" : "count";
	const atEnd = selection
		.scope("filters")
		.fixed({ metric: "lost" })
		.meeting(...(selection.at === "end" ? ["moment" as const] : []));
	const scopeAt = (at: string): Scope =>
		at === "end" ? atEnd : selection.scope("filters").fixed({ metric: "lost", at });
	const scans = measuredMoment(selection, "Scanned", resource.measured.lost ?? [], (at) =>
		scopeAt(at).canAsk("leaks"),
	);
	if (!scans) return null;
	const scope = scopeAt(scans.at);
	const { leaks, classes, holder_places: places = [] } = await scope.ask("leaks");
	const chosen =
		classes.find(({ key }) => key === get("class")) ??
		classes.find(({ places }) => places.length) ??
		classes[0];
	if (!leaks || !chosen) return null;

	const tiles = classes.map(({ key, heading, total }) =>
		h(
			"a.tile",
			{ href: link({ class: key }), "data-tile": key, "aria-current": key === chosen.key },
			h("span", {}, swatch(CLASSES[key]?.colour ?? "rest"), heading),
			figure(total, unit),
			scopeNote(scope),
		),
	);
	const columns: Column<Holder & { place: number }>[] = [
		{
			title: "Holder",
			kind: "wide",
			cell: ({ kind, name: holder, module = "", place: maker }) => [
				h(
					"span.place.wraps",
					{},
					name(holder || "unnamed"),
					hint(kind.replace("_", "-"), module && ` in ${basename(module)}`),
				),
				h(
					"span.place.origin",
					{},
					hint("mostly from"),
					place(label(maker), changesFor(selection, scope, false)),
				),
			],
		},
		figures("Bytes", unit, (row) => row.bytes),
		figures("Blocks", "count", (row) => row.blocks),
	];
	const hidden = leaks.suppressions.map((rule) => rule.name).join(", ");
	return [
		selection.isHeap && h("div.tiles", {}, tiles),
		h(
			"div.columns",
			{},
			card(
				"leaks",
				scope,
				[
					selection.isHeap ? chosen.heading : "Never released",
					hint(scans.when, selection.isHeap && `: ${CLASSES[chosen.key]?.meaning}`),
				],
				scans.menu,
				chosen.places.length
					? rankingList(
							chosen,
							unit,
							() => CLASSES[chosen.key]?.colour ?? "rest",
							({ other }) => other !== undefined && counted(number(other), "block"),
							changesFor(selection, scope, ["definite", "indirect"].includes(chosen.key)),
						)
					: empty("None", "No block is of this kind."),
				leaks.suppressed.blocks > 0 &&
					footnote(figure(leaks.suppressed.bytes, unit), ` suppressed by ${hidden}.`),
				leaks.unscanned.blocks > 0 &&
					footnote(
						figure(leaks.unscanned.bytes, unit),
						" in other processes, or in programs that exec’d, was not scanned.",
					),
				scans.footnote,
			),
			leaks.holders.length > 0 &&
				card(
					"holders",
					scope,
					["What holds the reachable blocks", hint(scans.when)],
					null,
					table(
						"holders",
						columns,
						leaks.holders.map((row, i) => ({ ...row, place: places[i] ?? 0 })),
						{ sort: "Bytes" },
					),
					leaks.holders_omitted > 0 &&
						footnote(`${counted(leaks.holders_omitted, "smaller holder")} not listed.`),
				),
		),
	];
}

/** Of a resource other than the heap, all that is left at the end counts, so that needs no scan. */
async function neverReleased(selection: Selection): Promise<Child> {
	const scope = selection.scope("filters").fixed({ metric: "unfreed" });
	const ranking = await scope.ask("ranking");
	const unit = selection.resource.sized ? "bytes" : "count";
	return card(
		"leaks",
		scope,
		[selection.run.complete ? "Never released" : "Not released so far", hint("at the end")],
		figure(ranking.total, unit),
		ranking.places.length
			? rankingList(
					ranking,
					unit,
					() => "series-5",
					() => null,
					scope.changes,
				)
			: empty("None", "All that was made here was released."),
	);
}

/** Each descriptor, thread or other thing of a tracked resource that was still there at the end. */
export async function leftovers(selection: Selection): Promise<Child> {
	if (!selection.resource.tracked) return null;
	const scope = selection.scope("filters");
	const answer = await scope.ask("leftovers");
	type Row = Unreleased & { place: number };
	const rows = (answer.leftovers ?? []).map((row, i): Row => ({ ...row, place: answer.places[i] ?? 0 }));
	const unfreed = scope.fixed({ metric: "unfreed" });
	const columns: Column<Row>[] = [
		words("Id", (row) => row.id),
		{
			title: "What",
			kind: "wide",
			order: (row) => row.text,
			cell: (row) => h("span", { title: row.text }, row.text),
		},
		words("Origin", (row) => row.kind.replace("_", " ")),
		{
			title: "Made by",
			kind: "wide",
			order: (row) => label(row.place).name,
			cell: (row) =>
				row.place > 0 &&
				h("span.place", {}, hint(`${row.entry} in`), place(label(row.place), unfreed.changes)),
		},
		words("PID", (row) => String(row.pid)),
		selection.resource.sized
			? figures("Bytes", "bytes", (row) => row.bytes)
			: figures("Count", "count", (row) => row.count),
	];
	return (
		rows.length > 0 &&
		card("leftovers", unfreed, "Left at the end", null, table("leftovers", columns, rows))
	);
}

function notScanned(selection: Selection): Child {
	const { run } = selection;
	const scope = selection.scope("all");
	if (!run.has_heap)
		return card(
			"leaks",
			scope,
			"Leaks",
			null,
			empty("This run did not track the heap", "Choose another resource above."),
		);
	const href = link({ ...selection.scope("filters").changes, panel: "sites", metric: "unfreed" });
	const unfreed = [h("a", { href }, "all that was left unfreed"), "."];
	return card(
		"leaks",
		scope,
		"Leaks",
		null,
		run.wanted_leaks
			? empty(
					"There has been no scan for leaks",
					"A process is scanned at each snapshot and when it exits, but not when it is killed. See ",
					unfreed,
				)
			: empty(
					"This run was not checked for leaks",
					"Record it with ",
					h("code", {}, "heaptally run --leaks"),
					" to tell lost blocks from those still pointed to, or see ",
					unfreed,
				),
	);
}

export const leaks: Panel = {
	id: "leaks",
	title: "Leaks",
	group: "Memory",
	icon: "M8 2c2.5 3 4.5 5.2 4.5 7.6a4.5 4.4 0 0 1-9 0C3.5 7.2 5.5 5 8 2z",
	offered: ({ resource }) => resource.metrics.includes("unfreed"),
	async render(selection) {
		const [scanned, left] = await Promise.all([scan(selection), leftovers(selection)]);
		return [scanned ?? (selection.isHeap ? notScanned(selection) : await neverReleased(selection)), left];
	},
};
