// What --leaks found, and what was left of a tracked resource.
import type { Holder, Unreleased } from "../answers";
import { ask, canAsk } from "../ask";
import { type Child, h } from "../dom";
import { basename, counted, fit, number } from "../format";
import { type Selection, get, link } from "../state";
import { type Column, figures, table, words } from "../table";
import { type Panel, card, empty, figure, footnote, hint, swatch } from "../widgets";
import { rankingList } from "./overview";

const CLASSES: Partial<Record<string, { colour: string; meaning: string }>> = {
	definite: { colour: "series-5", meaning: "nothing points to them" },
	indirect: { colour: "series-1", meaning: "only lost blocks point to them" },
	possible: { colour: "series-6", meaning: "only pointers into their middle lead to them" },
	reachable: { colour: "series-0", meaning: "never freed, but still pointed to" },
};

async function scan(selection: Selection): Promise<Child> {
	const { run, resource } = selection;
	const unit = resource.sized ? "bytes" : "count";
	const atEnd = { ...selection.sites, metric: "lost" };
	const mark = run.moments.find(({ named, address }) => named && address === selection.at)?.address;
	const atMark =
		mark &&
		canAsk("leaks", { ...atEnd, at: mark }) &&
		(await ask("leaks", { ...atEnd, at: mark }).catch(() => undefined));
	const { leaks, classes } = atMark || (await ask("leaks", atEnd));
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
		),
	);
	const columns: Column<Holder>[] = [
		{
			title: "Holder",
			kind: "wide",
			cell: ({ kind, name, module = "", function: maker }) => [
				h(
					"span.place",
					{},
					h("span.name", { title: name }, fit(name || "unnamed", 50)),
					hint(kind.replace("_", "-"), module && ` in ${basename(module)}`),
				),
				hint(`mostly from ${fit(maker, 44)}`),
			],
		},
		figures("Bytes", unit, (row) => row.bytes),
		figures("Blocks", "count", (row) => row.blocks),
	];
	const hidden = leaks.suppressions.map(({ name }) => name).join(", ");
	return [
		selection.isHeap && h("div.tiles", {}, tiles),
		h(
			"div.columns",
			{},
			card(
				"leaks",
				[
					selection.isHeap ? chosen.heading : "Never released",
					hint(
						`at ${atMark ? mark : "the end"}`,
						selection.isHeap && `: ${CLASSES[chosen.key]?.meaning}`,
					),
				],
				null,
				chosen.places.length
					? rankingList(
							chosen,
							unit,
							() => CLASSES[chosen.key]?.colour ?? "rest",
							({ other }) => other !== undefined && counted(number(other), "block"),
						)
					: empty("None", "No block is of this kind."),
				leaks.suppressed.blocks > 0 &&
					footnote(figure(leaks.suppressed.bytes, unit), ` suppressed by ${hidden}.`),
				leaks.unscanned.blocks > 0 &&
					footnote(
						figure(leaks.unscanned.bytes, unit),
						" in other processes, or in programs that exec’d, was not scanned.",
					),
			),
			leaks.holders.length > 0 &&
				card(
					"holders",
					"What holds the reachable blocks",
					null,
					table("holders", columns, leaks.holders, { sort: "Bytes" }),
					leaks.holders_omitted > 0 &&
						footnote(`${counted(leaks.holders_omitted, "smaller holder")} not listed.`),
				),
		),
	];
}

async function unreleased(selection: Selection): Promise<Child> {
	const rows = (await selection.section("leftovers")).leftovers ?? [];
	const columns: Column<Unreleased>[] = [
		words("Id", (row) => row.id),
		{ ...words("What", (row: Unreleased) => row.text), kind: "wide" },
		words("Origin", (row) => row.kind.replace("_", " ")),
		words("Made by", (row) => (row.function ? `${row.entry} in ${fit(row.function, 44)}` : "")),
		words("PID", (row) => String(row.pid)),
		selection.resource.sized
			? figures("Bytes", "bytes", (row) => row.bytes)
			: figures("Count", "count", (row) => row.count),
	];
	return rows.length > 0 && card("leftovers", "Left at the end", null, table("leftovers", columns, rows));
}

export const leaks: Panel = {
	id: "leaks",
	title: "Leaks",
	group: "Memory",
	icon: "M8 2c2.5 3 4.5 5.2 4.5 7.6a4.5 4.4 0 0 1-9 0C3.5 7.2 5.5 5 8 2z",
	wholeRun: true,
	async render(selection) {
		const { metrics, tracked } = selection.resource;
		const parts = await Promise.all([
			metrics.includes("lost") && scan(selection),
			tracked && unreleased(selection),
		]);
		if (parts.some(Boolean)) return parts;
		const unfreed = link({
			panel: "sites",
			metric: "unfreed",
			at: undefined,
			from: undefined,
			to: undefined,
		});
		return card(
			"leaks",
			"Leaks",
			null,
			empty(
				"This run was not checked for leaks",
				"Record it with ",
				h("code", {}, "heaptally run --leaks"),
				" to tell lost blocks from those still pointed to, or see ",
				h("a", { href: unfreed }, "all that was left unfreed"),
				".",
			),
		);
	},
};
