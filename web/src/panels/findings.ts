// What is worth a look, and what to do about it.
import type { Finding } from "../answers";
import { ask, label } from "../ask";
import { type Child, h } from "../dom";
import { capital, counted } from "../format";
import { type Selection, link } from "../state";
import { type Panel, card, empty, place } from "../widgets";

const ON_OVERVIEW = 2;

function entry(finding: Finding): Child {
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
		h("p.remedy", {}, finding.remedy),
	);
}

/** The weightiest few, for the overview. */
export async function firstFindings(selection: Selection): Promise<Child> {
	const all = (await ask("findings", selection.sites)).findings;
	const more =
		all.length > ON_OVERVIEW &&
		h("a", { href: link({ panel: "findings" }) }, `All ${counted(all.length, "finding")}`);
	return (
		all.length > 0 &&
		card("findings", "Worth a look", more, h("ul.findings", {}, all.slice(0, ON_OVERVIEW).map(entry)))
	);
}

export const findings: Panel = {
	id: "findings",
	title: "Findings",
	group: "",
	icon: "M7 2a5 5 0 1 0 0 10A5 5 0 0 0 7 2M10.7 10.7 14 14",
	wholeRun: true,
	async render(selection) {
		const all = (await ask("findings", selection.sites)).findings;
		return card(
			"findings",
			"Worth a look",
			null,
			all.length
				? h("ul.findings", {}, all.map(entry))
				: empty(
						"Nothing stands out",
						"None of the patterns of waste that heaptally looks for is large here.",
					),
		);
	},
};
