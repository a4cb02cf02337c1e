// Functions by what passes through them, and the callers and callees of one.
import type { Call, Share, Topics } from "../answers";
import { label, offline } from "../ask";
import { type Child, h } from "../dom";
import { counted, fit, functionWord, number, share } from "../format";
import { type Selection, get, getAll, link } from "../state";
import { type Column, figures, shares, table } from "../table";
import {
	type Panel,
	bar,
	card,
	empty,
	figure,
	footnote,
	hint,
	nothing,
	place,
	sourceLink,
	wrappersToggle,
} from "../widgets";
import { searchable } from "./sites";

function neighbours(
	selection: Selection,
	answer: Topics["functions"],
	chosen: Share,
	side: "caller" | "callee",
): Child {
	const all = answer.calls.filter((call) => call[side === "caller" ? "callee" : "caller"] === chosen.label);
	const line = (call: Call): Child =>
		h(
			"li",
			{},
			place(label(call[side])),
			figure(call.figure, selection.unit),
			bar(call.figure, chosen.total),
		);
	const none = side === "caller" ? "Stacks start here." : "It calls nothing that counts here.";
	return h(
		"div.neighbours",
		{ "data-side": side },
		h(
			"h3",
			{},
			side === "caller" ? "Called by" : "Calls",
			all.length >= answer.neighbours && hint(`the ${answer.neighbours} largest`),
		),
		all.length ? h("ul", {}, all.slice(0, answer.neighbours).map(line)) : hint(none),
	);
}

/** Names that one file often has several functions of. A profile knows no class to tell them apart by. */
const COMMON_IN_PYTHON = /^(__\w+__|<(?!module)\w+>)$/;

function detail(selection: Selection, answer: Topics["functions"], chosen: Share | undefined): Child {
	if (!chosen)
		return empty(
			"That function has nothing here",
			offline
				? "Or it is too small for this file to carry. Choose one from the list."
				: "Choose one from the list, or another metric or moment.",
		);
	const own = label(chosen.label);
	const narrow = (name: string, text: string): Child =>
		h("a", { href: link({ [name]: [...getAll(name), functionWord(own)] }) }, text);
	return [
		neighbours(selection, answer, chosen, "caller"),
		h(
			"div.chosen",
			{},
			h("div.name", { title: own.name }, fit(own.name, 160)),
			h(
				"div.strip",
				{},
				h("span", {}, figure(chosen.total, selection.unit), " in all"),
				h(
					"span",
					{},
					figure(chosen.self, selection.unit),
					` its own (${share(chosen.self, chosen.total)})`,
				),
			),
			h(
				"div.strip",
				{},
				sourceLink(own),
				!offline && [narrow("under", "Focus"), narrow("outside", "Ignore")],
			),
			own.language === "Python" &&
				COMMON_IN_PYTHON.test(own.name) &&
				hint("All functions of this name in this file are added up. Source has each line."),
		),
		neighbours(selection, answer, chosen, "callee"),
	];
}

export const calls: Panel = {
	id: "calls",
	title: "Callers",
	group: "Code",
	icon: "M2 3h3l3 5-3 5H2M8 8h6M11.5 5.5 14 8l-2.5 2.5",
	offered: ({ run }) => !run.is_inspection,
	async render(selection) {
		const scope = selection.scope("all");
		const parameters = { wrappers: get("wrappers") };
		const wanted = get("function");
		const isWanted = (row: Share): boolean =>
			[label(row.label).key, label(row.label).nameKey].includes(wanted ?? "");
		const [totals, listed] = await Promise.all([scope.ask("totals"), scope.ask("functions", parameters)]);
		let answer = listed;
		if (wanted && !offline && !answer.functions.some(isWanted))
			answer = await scope.ask("functions", { ...parameters, function: wanted });
		if (!answer.functions.length) return card("functions", scope, "Functions", null, nothing(selection));

		const largest = answer.functions.reduce((a, b) => (number(b.self) > number(a.self) ? b : a));
		const chosen = wanted ? answer.functions.find(isWanted) : largest;
		const columns: Column<Share>[] = [
			{
				title: "Function",
				kind: "wide",
				cell: (row) => place(label(row.label)),
				order: (row) => label(row.label).name,
			},
			{
				...figures("Own", selection.unit, (row: Share) => row.self),
				help: "Allocated by the function itself",
			},
			{
				...shares("In all", selection.unit, totals.total, (row: Share) => row.total),
				help: "With all that it calls. Recursion counts once.",
			},
		];
		const [box, holder] = searchable(answer.functions, (rows) =>
			table("functions", columns, rows, {
				sort: "Own",
				dress: (row) => ({ "aria-selected": row === chosen }),
			}),
		);
		return h(
			"div.columns.calls",
			{},
			card(
				"functions",
				scope,
				"Functions",
				box,
				holder,
				answer.omitted > 0 && footnote(`${counted(answer.omitted, "smaller function")} not listed.`),
			),
			card(
				"neighbours",
				scope,
				"Callers and callees",
				wrappersToggle(),
				detail(selection, answer, chosen),
			),
		);
	},
};
