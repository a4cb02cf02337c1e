// Chooses the moment for a panel whose figures exist at only a few: the snapshots, the end and perhaps the peak.
import type { Child } from "../dom";
import { count } from "../format";
import type { Selection } from "../state";
import { footnote, menu } from "../widgets";

export interface Measured {
	/** The selected moment if it has the figures, and otherwise another that has. */
	at: string;
	/** The same for people: "at the end". */
	when: string;
	/** Selects another of them. */
	menu: Child;
	/** Says so if an HTML file lacks some. */
	footnote: Child;
}

function describe(address: string): string {
	return ["end", "peak"].includes(address) ? `at the ${address}` : `at ${address}`;
}

/** `moments` are addresses. It falls back on `usual`, or else on the last. Undefined if none of them can be shown. */
export function measuredMoment(
	selection: Selection,
	title: string,
	moments: string[],
	isCarried: (at: string) => boolean,
	usual?: string,
): Measured | undefined {
	const carried = moments.filter(isCarried);
	const wanted = selection.at ?? (selection.metric.name === "peak" ? "peak" : selection.to);
	const at = [wanted, usual].find((address) => address && carried.includes(address)) ?? carried.at(-1);
	if (at === undefined) return undefined;
	const choices = carried.map((address) => ({
		text: describe(address),
		chosen: address === at,
		changes: selection.atMoment(address),
	}));
	return {
		at,
		when: selection.run.is_inspection ? "when inspected" : describe(at),
		menu: choices.length > 1 && !selection.run.is_inspection && menu(title, choices),
		footnote:
			carried.length < moments.length &&
			footnote(
				`This file carries ${count(carried.length)} of the ${count(moments.length)} moments that have these figures. `,
				"heaptally view on the profile has them all.",
			),
	};
}
