// A list of the top places, as the overview, the leaks and the heap's pages show it.
import type { Figure, Ranking } from "../answers";
import { type Parameters, label } from "../ask";
import { type Child, h } from "../dom";
import { type Unit, counted, fit, share } from "../format";
import { link } from "../state";
import { bar, figure, place, swatch } from "../widgets";

/** The top places, each with the callers through which most of its figure came. Its links make `changes`. */
export function rankingList(
	ranking: Ranking,
	unit: Unit,
	colour: (id: number) => string,
	remark: (row: Ranking["places"][0]) => Child,
	changes: Parameters = {},
): HTMLElement {
	const row = (name: Child, value: Figure, shade: string, detail: Child, extra: Child): HTMLElement =>
		h(
			"li",
			{},
			swatch(shade),
			h("div.who", {}, name, h("small", {}, detail)),
			h("div.much", {}, figure(value, unit), h("small", {}, extra)),
			bar(value, ranking.total, shade),
			h("span.share", {}, share(value, ranking.total)),
		);
	const others = h(
		"a.quiet",
		{ href: link({ ...changes, panel: "sites" }) },
		counted(ranking.rest_count, "other place"),
	);
	return h(
		"ol.ranking",
		{},
		ranking.places.map((entry) => {
			const via = entry.via.map((id) => fit(label(id).name, 40)).join(" ‹ ");
			return row(
				place(label(entry.label), changes),
				entry.figure,
				colour(entry.label),
				via && `from ${via}`,
				remark(entry),
			);
		}),
		ranking.rest_count > 0 && row(others, ranking.rest, "rest", "", ""),
	);
}
