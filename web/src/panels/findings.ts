// What is worth a look, and what to do about it.
import type { Finding } from "../answers";
import { label } from "../ask";
import { type Child, h } from "../dom";
import { capital, counted } from "../format";
import { type Selection, link } from "../state";
import { type Panel, card, empty, place } from "../widgets";
import { findingLink } from "./holder-links";

const ON_OVERVIEW = 2;

function entry(selection: Selection, finding: Finding): Child {
	return h(
		"li",
		{ "data-kind": finding.kind },
		h(
			"div.strip",
			{},
			h("span.badge.warn", {}, capital(finding.kind.replaceAll("_", " "))),
			finding.label > 0 && place(label(finding.label)),
		),
		h("p", {}, finding.evidence),
		h("p.remedy", {}, finding.remedy, " ", findingLink(selection, finding)),
	);
}

/** The weightiest few, for the overview. */
export async function firstFindings(selection: Selection): Promise<Child> {
	const scope = selection.scope("filters");
	const all = (await scope.ask("findings")).findings;
	const more =
		all.length > ON_OVERVIEW &&
		h("a", { href: link({ panel: "findings" }) }, `All ${counted(all.length, "finding")}`);
	return (
		all.length > 0 &&
		card(
			"findings",
			scope,
			"Worth a look",
			more,
			h(
				"ul.findings",
				{},
				all.slice(0, ON_OVERVIEW).map((finding) => entry(selection, finding)),
			),
		)
	);
}

function noFindings({ run, resource, isHeap }: Selection): Child {
	if (isHeap && run.has_heap)
		return empty(
			"Nothing stands out",
			"None of the patterns of waste that heaptally looks for is large here.",
		);
	return empty(
		"Findings are only for the heap",
		isHeap
			? "This run did not track it. Choose another resource above."
			: [
					h("a", { href: link({ panel: "leaks" }) }, "Leaks"),
					` shows what was never released of “${resource.name}”.`,
				],
	);
}

export const findings: Panel = {
	id: "findings",
	title: "Findings",
	group: "",
	icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M10.7 10.7 14 14",
	offered: ({ hasTimeline, run }) => hasTimeline || run.is_inspection,
	async render(selection) {
		const scope = selection.scope("filters");
		const all = (await scope.ask("findings")).findings;
		return card(
			"findings",
			scope,
			"Worth a look",
			null,
			all.length
				? h(
						"ul.findings",
						{},
						all.map((finding) => entry(selection, finding)),
					)
				: noFindings(selection),
		);
	},
};
