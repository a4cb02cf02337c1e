// The places that allocate, with every metric.
import { label } from "../ask";
import { fill, h } from "../dom";
import { capital, counted, metricTitle } from "../format";
import { get, note } from "../state";
import { type Column, figures, shares, table } from "../table";
import { type Panel, card, footnote, hint, nothing, place, searchBox } from "../widgets";
import { holderLinks } from "./holder-links";
import { allSizes } from "./shapes";

/** A search box, and a holder that shows what `show` makes of the rows whose labels match it. */
export function searchable<Row extends { label: number }>(
	rows: Row[],
	show: (rows: Row[]) => HTMLElement,
): [box: HTMLElement, holder: HTMLElement] {
	const holder = h("div");
	const draw = (text: string): void => {
		const matches = (row: Row): boolean => {
			const { name, file, module } = label(row.label);
			return [name, file, module].some((part) => part.toLowerCase().includes(text.toLowerCase()));
		};
		const kept = rows.filter(matches);
		fill(
			holder,
			kept.length
				? show(kept)
				: footnote("None of the listed rows matches. The filter above looks at all."),
		);
	};
	draw(get("search") ?? "");
	const box = searchBox("Search this table", get("search") ?? "", (text) => {
		note({ search: text });
		draw(text);
	});
	return [box, holder];
}

export const sites: Panel = {
	id: "sites",
	title: "Sites",
	group: "Code",
	icon: "M2 3.5h12M2 8h8M2 12.5h5",
	offered: ({ run }) => !run.is_inspection,
	async render(selection) {
		const scope = selection.scope("all");
		const answer = await scope.ask("sites");
		const isInspection = selection.run.is_inspection;
		const held = await holderLinks(selection);
		type Row = (typeof answer.places)[0];
		const columns: Column<Row>[] = [
			{
				title: isInspection ? "Size" : "Site",
				kind: "wide",
				cell: (row) => [place(label(row.label)), held(label(row.label))],
				order: (row) => label(row.label).name,
			},
			...answer.columns.flatMap(({ metric: name, total }, i) => {
				const metric = selection.metricNamed(name);
				if (selection.isRedundant(metric)) return [];
				const [title, unit] = [metricTitle(name), selection.unitOf(metric)];
				const of = (row: Row): Row["figures"][0] => row.figures[i] ?? 0;
				const column =
					metric === selection.metric ? shares(title, unit, total, of) : figures(title, unit, of);
				const help = capital(metric.summary.replaceAll("--", ""));
				return {
					...column,
					help,
					scope: metric.at || metric.window ? scope : selection.scope("filters"),
				};
			}),
		];
		if (!answer.places.length) return card("sites", scope, "Sites", null, nothing(selection));
		const [box, holder] = searchable(answer.places, (rows) =>
			table("sites", columns, rows, { sort: metricTitle(selection.metric.name) }),
		);
		const upTo = selection.at && selection.at !== "end" ? "totals count up to that moment; " : "";
		return card(
			"sites",
			scope,
			isInspection
				? "The heap by size"
				: ["Sites", hint(`${upTo}each is your own frame nearest to the allocation`)],
			box,
			holder,
			answer.omitted > 0 &&
				footnote(`${counted(answer.omitted, "more place")} are small by every metric.`),
		);
	},
};

/** Takes the place of Sites for an inspection, whose sites are classes of sizes. */
export const inspectedSizes: Panel = {
	...sites,
	title: "Sizes",
	group: "Memory",
	offered: ({ run }) => run.is_inspection,
	render: (selection) => Promise.all([allSizes(selection), sites.render(selection)]),
};
