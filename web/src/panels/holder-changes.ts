// Compares the types and holders with those of another moment or of the baseline.
import type { HeldChange, Topics } from "../answers";
import { orReason } from "../ask";
import { type Child, h } from "../dom";
import { capital, counted, fit, size } from "../format";
import { type Selection, choosing, get, link } from "../state";
import { type Column, table } from "../table";
import { type Choice, card, difference, figure, footnote, menu, name } from "../widgets";
import { type Heap } from "./holder-data";

const LISTED = 5;

export type Changes = Topics["holder_changes"];

/** As in the flame graph, a window's end is compared with its start. */
function otherMoment(selection: Selection): string | undefined {
	return get("against") && (selection.from ?? get("against"));
}

function otherName(selection: Selection): string {
	return get("baseline") ? selection.run.baseline : selection.momentName(otherMoment(selection) ?? "");
}

/** Undefined if nothing is compared. A string says why the comparison cannot be made. */
export async function readChanges(selection: Selection, heap: Heap): Promise<Changes | string | undefined> {
	const other = get("baseline") ? { baseline: "1" } : { against: otherMoment(selection) };
	return other.baseline || other.against ? orReason(heap.scope.ask("holder_changes", other)) : undefined;
}

export function changesMenu(selection: Selection, { scope, moment }: Heap): Child {
	const { run } = selection;
	const none = { against: undefined, baseline: undefined, swap: undefined };
	const choices: Choice[] = (run.holders?.moments ?? [])
		.filter((against) => against !== moment.at && scope.canAsk("holder_changes", { against }))
		.map((against) => ({
			text: `vs ${fit(selection.momentName(against), 30)}`,
			chosen: !get("baseline") && otherMoment(selection) === against,
			changes: { ...none, ...selection.atMoment(moment.at), against },
		}));
	if (run.baseline)
		choices.unshift({
			text: `vs ${run.baseline}`,
			chosen: !!get("baseline"),
			changes: { ...none, baseline: "1" },
		});
	const isOn = !!(get("against") ?? get("baseline"));
	if (isOn && !choices.some(({ chosen }) => chosen))
		choices.unshift({ text: `vs ${fit(otherName(selection), 30)}`, chosen: true, changes: {} });
	const off = { text: isOn ? "No comparison" : "Compare…", chosen: !isOn, changes: none };
	return choices.length > 0 && menu("Compare with", [off, ...choices]);
}

/** A side that has no row for it may still have had a little, so its change is then marked as an estimate. */
export function changeFigure(row: HeldChange | undefined): Child {
	return row && difference(row.change_error ? [row.old, 0] : row.old, row.new, "bytes");
}

export function changesCard(selection: Selection, heap: Heap, changes: Changes | string): Child {
	const oldName = otherName(selection);
	if (typeof changes === "string")
		return card(
			"holder-changes",
			heap.scope,
			"What changed",
			null,
			h("p.remark", {}, `This cannot be compared with ${oldName}. ${capital(changes)}`),
		);
	const newName = get("baseline") ? selection.run.file : selection.momentName(heap.moment.at);
	const side = (bytes: number, bound?: number): Child =>
		bytes || !bound ? figure(bytes, "bytes") : h("span.figure", {}, `≤ ${size(bound)}`);
	const list = <Row extends HeldChange>(title: string, rows: Row[], cell: (row: Row) => Child): Child => {
		const columns: Column<Row>[] = [
			{ title, kind: "wide", cell: (row) => h("span.place", {}, cell(row)) },
			{ title: "Before", kind: "number", cell: (row) => side(row.old, row.change_error) },
			{ title: "After", kind: "number", cell: (row) => side(row.new, row.change_error) },
			{ title: "Change", kind: "number", cell: changeFigure },
		];
		const largest = [...rows].sort((a, b) => Math.abs(b.change) - Math.abs(a.change));
		const noun = title.toLowerCase();
		return h(
			"div",
			{},
			rows.length
				? table(`changed-${noun}s`, columns, largest.slice(0, LISTED))
				: footnote(`No ${noun} changed.`),
			rows.length > LISTED &&
				footnote(`${counted(rows.length - LISTED, `other ${noun}`)} changed less.`),
		);
	};
	const total = (title: string, bytes: number, when: string): Child =>
		h("span", {}, h("b", {}, title), " ", figure(bytes, "bytes"), get("baseline") && ` ${when}`);
	return card(
		"holder-changes",
		heap.scope,
		"What changed",
		difference(changes.old.total, heap.answer.total, "bytes"),
		h(
			"div.strip",
			{},
			total(oldName, changes.old.total, changes.old.when),
			"→",
			total(newName, heap.answer.total, heap.answer.when),
		),
		changes.old.limits && h("p.remark", {}, `${oldName}: ${changes.old.limits}`),
		h(
			"div.columns",
			{},
			list(
				"Holder",
				changes.holders.filter(({ path }) => changes.main.includes(path)),
				({ path, new: bytes }) => name(path, bytes ? link(choosing({ holder: path })) : undefined),
			),
			list("Type", changes.types, ({ name: type, new: bytes }) =>
				name(type, bytes ? link(choosing({ type })) : undefined),
			),
		),
	);
}
