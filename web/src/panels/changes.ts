// Comparing: the menu that chooses the other side, and the card above the flame graph that says what changed.
import type { Topics } from "../answers";
import { type Parameters, label } from "../ask";
import { type Child, h } from "../dom";
import { counted, fit, metricTitle, number } from "../format";
import { type Selection, get } from "../state";
import { type Column, figures, table } from "../table";
import { type Choice, card, difference, figure, footnote, hint, menu, name, place } from "../widgets";

const MOST_COMPARISONS = 300;

/** What to call the older side, and the newer. */
export function sideNames(selection: Selection): [string, string] {
	const { run, at, from, to } = selection;
	if (get("baseline")) return [run.baseline, run.file];
	const own = at ?? to ?? (from ? "end" : selection.metric.name.replace("_", " "));
	return [selection.momentName(from ?? get("against") ?? ""), selection.momentName(own)];
}

/** `parameters` are those of the tree, without a comparison. */
export function comparisonMenu(selection: Selection, parameters: Parameters): Child {
	const { run, metric, from } = selection;
	const none = { against: undefined, baseline: undefined, swap: undefined, zoom: undefined };
	const held = ["resident", "peak", "live", "own_peak"].includes(metric.name);
	// RAM is measured at few moments, while what was live is known at all.
	const shown = metric.name === "resident" ? selection.atMoment(selection.at ?? "peak") : {};
	const moments =
		held && !from ? selection.moments.filter(({ address }) => address !== (selection.at ?? "peak")) : [];
	const named = moments.filter((moment) => moment.named || !/^\d/.test(moment.address));
	const offered: Choice[] = [...new Set([...named, ...moments])]
		.slice(0, MOST_COMPARISONS)
		.map(({ address }) => ({
			text: `vs ${fit(selection.momentName(address), 30)}`,
			chosen: get("against") === address,
			changes: { ...none, ...shown, against: address },
		}));
	if (held && from)
		offered.push({
			text: "vs the window’s start",
			chosen: !!get("against"),
			changes: { ...none, metric: "live", against: from },
		});
	if (run.baseline)
		offered.unshift({
			text: `vs ${run.baseline}`,
			chosen: !!get("baseline"),
			changes: { ...none, baseline: "1" },
		});
	const choices = offered.filter(({ changes }) =>
		selection.scope("all").canAsk("tree", { ...parameters, ...changes, zoom: undefined }),
	);
	const isOn = !!(get("against") ?? get("baseline"));
	// The address may name a comparison that cannot be made, and that must be easy to turn off too.
	if (isOn && !choices.some(({ chosen }) => chosen))
		choices.unshift({ text: `vs ${fit(sideNames(selection)[0], 30)}`, chosen: true, changes: {} });
	const off = { text: isOn ? "No comparison" : "Compare…", chosen: !isOn, changes: none };
	return choices.length > 0 && menu("Compare with", [off, ...choices]);
}

export function changesCard(selection: Selection, answer: Topics["changes"]): Child {
	const { unit } = selection;
	const [oldName, newName] = sideNames(selection);
	type Row = Topics["changes"]["functions"][0];
	const columns: Column<Row>[] = [
		{
			title: "Function that allocated",
			kind: "wide",
			// The lines of a function that has gone are not those of today's files.
			cell: (row) =>
				number(row.new) && row.name === label(row.label).name
					? place(label(row.label))
					: h("span.place", {}, name(row.name)),
		},
		{ ...figures(fit(oldName, 40), unit, (row: Row) => row.old), order: undefined },
		{ ...figures(fit(newName, 40), unit, (row: Row) => row.new), order: undefined },
		{ title: "Change", kind: "number", cell: (row) => difference(row.old, row.new, unit) },
	];
	const side = (title: string, { total, window }: Topics["changes"]["old"]): Child =>
		h(
			"span",
			{},
			h("b", {}, title),
			" ",
			figure(total, unit),
			get("baseline") && window && hint(` ${window}`),
		);
	const isTimed = [selection.at, selection.from, selection.to].some((address) => /^\d/.test(address ?? ""));
	return card(
		"changes",
		selection.scope("all"),
		[
			"What changed",
			hint(
				metricTitle(
					selection.from && !get("baseline") ? "live" : selection.metric.name,
				).toLowerCase(),
			),
		],
		difference(answer.old.total, answer.new.total, unit),
		h("div.strip", {}, side(oldName, answer.old), "→", side(newName, answer.new)),
		get("baseline") && answer.old.warnings.map((text) => h("p.remark", {}, `${oldName}: ${text}`)),
		get("baseline") &&
			isTimed &&
			h(
				"p.remark",
				{},
				"The runs keep different time, so a time is matched by how far it lies between the marks that both have. Choose a mark for an exact comparison.",
			),
		answer.functions.length
			? table("changes", columns, answer.functions)
			: footnote("No function changed."),
		answer.omitted > 0 && footnote(`${counted(answer.omitted, "other function")} changed less.`),
	);
}
