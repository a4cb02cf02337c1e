// Chains of realloc: who grows buffers, by how much at a time, and what that copies.
import type { Growth } from "../answers";
import { label } from "../ask";
import { type Child, h, percent } from "../dom";
import { count, counted } from "../format";
import { type Column, figures, table } from "../table";
import { type Panel, card, empty, footnote, hint, place } from "../widgets";
import { sizeScale } from "./shapes";

export const growth: Panel = {
	id: "growth",
	title: "Realloc chains",
	group: "Memory",
	icon: "M2 13h3V10h3V7h3V3h3",
	offered: ({ run, isHeap }) => isHeap && run.has_resizes,
	async render(selection) {
		const scope = selection.scope("filters");
		if (selection.run.sample_bytes)
			return card(
				"growth",
				scope,
				"Realloc chains",
				null,
				empty(
					"This run was sampled",
					"Samples seldom hold both ends of a realloc. Record without --sample.",
				),
			);
		const { places, omitted } = await scope.ask("growth");
		if (!places.length)
			return card(
				"growth",
				scope,
				"Realloc chains",
				null,
				empty("Nothing here calls realloc", "Try fewer filters."),
			);
		const scale = sizeScale(places.flatMap(({ sizes }) => sizes).sort((a, b) => a[0] - b[0]));
		const sizes = (row: Growth): Child => {
			const most = Math.max(...row.sizes.map(([, calls]) => calls));
			return h(
				"span.sparks",
				{},
				scale.classes.map((index) => {
					const [, calls = 0] = row.sizes.find(([candidate]) => candidate === index) ?? [];
					const style = { height: calls ? percent(0.15 + (0.85 * calls) / most) : "0" };
					return h("i", { style, title: `${scale.range(index)}: ${count(calls)}` });
				}),
			);
		};
		const range = [scale.classes[0], scale.classes.at(-1)]
			.map((index = 0) => scale.floor(index))
			.join(" to ");
		const columns: Column<Growth>[] = [
			{
				title: "Site",
				kind: "wide",
				order: (row) => label(row.label).name,
				cell: (row) => [
					place(label(row.label)),
					row.origin > 0 && h("span.place.origin", {}, hint("begun by"), place(label(row.origin))),
				],
			},
			{ title: `Sizes, ${range}`, kind: "chart", cell: sizes },
			figures("Reallocs", "count", (row) => row.calls),
			{
				...figures("Buffers", "count", (row: Growth) => row.buffers),
				help: "A block and all that replaced it at this site count as one",
			},
			figures("Mean growth", "bytes", (row) => Math.floor(row.grown / row.calls)),
			{
				...figures("Moved", "count", (row: Growth) => row.moved),
				help: "Calls that returned another address",
			},
			figures("Copied", "bytes", (row) => row.copied),
		];
		return card(
			"growth",
			scope,
			["Realloc chains", hint("many small steps for few buffers call for reserving ahead")],
			null,
			table("growth", columns, places, { sort: "Reallocs" }),
			omitted > 0 && footnote(`${counted(omitted, "more place")} not listed.`),
		);
	},
};
