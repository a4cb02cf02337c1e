// The keyboard, and the sheet that explains it.
import { h } from "./dom";
import { type Selection, everything, go } from "./state";
import { toggleTheme } from "./theme";
import { metricChoices } from "./toolbar";
import type { Panel } from "./widgets";

const HELP: [string[], string][] = [
	[["1", "…", "9"], "Go to a panel"],
	[["m", "M"], "Next or previous metric"],
	[["[", "]"], "Previous or next moment"],
	[["{", "}"], "Start the window earlier or later"],
	[["p"], "Go to the peak"],
	[["0"], "Clear the selection"],
	[["/"], "Search this panel"],
	[["Enter"], "In the flame graph’s search, zoom to the next match"],
	[["f"], "Filter the stacks"],
	[["←", "↑", "↓", "→"], "Move in the flame graph or the page map"],
	[["Enter", "Esc"], "Zoom in or out of the flame graph"],
	[["t"], "Light or dark theme"],
	[["?"], "This sheet"],
];

export function showHelp(): void {
	const rows = HELP.map(([keys, text]) => [
		h(
			"dt",
			{},
			keys.map((key) => h("kbd", {}, key)),
		),
		h("dd", {}, text),
	]);
	const sheet = h(
		"dialog",
		{ onclose: () => sheet.remove(), onclick: () => sheet.close() },
		h("h2", {}, "Keys"),
		h("dl", {}, rows),
	) as HTMLDialogElement;
	document.body.append(sheet);
	sheet.showModal();
}

function stepMetric(selection: Selection, step: number): void {
	const choices = metricChoices(selection);
	go(choices.at((choices.findIndex(({ chosen }) => chosen) + step) % choices.length)?.changes ?? {});
}

async function stepMoment(selection: Selection, step: number): Promise<void> {
	const { moments, at, to, metric } = selection;
	const address = at ?? to ?? (metric.window ? "end" : "peak");
	let index = moments.findIndex((moment) => moment.address === address);
	if (index < 0) {
		const shown = await selection.scope("all").ask("totals");
		index = moments.findIndex((moment) => moment.time >= shown.to);
	}
	const next = moments[index + step];
	if (next) go(selection.atMoment(next.address));
}

function stepWindow(selection: Selection, step: number): void {
	const moments = selection.moments.map(({ address }) => address).filter((address) => address !== "peak");
	const to = selection.to ?? selection.at ?? "end";
	const index = moments.indexOf(selection.from ?? to) + step;
	const from = moments[index];
	if (from !== undefined && index < moments.indexOf(to)) go(selection.between(from, to));
}

function focus(key: string): void {
	document.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus();
}

export function onKey(event: KeyboardEvent, selection: Selection, panels: Panel[]): void {
	const target = event.target as HTMLElement;
	if (target.matches("input") && event.key === "Escape") target.blur();
	// Many layouts need AltGr for brackets, which some systems report as Ctrl and Alt.
	const chord = (event.ctrlKey || event.metaKey || event.altKey) && !/^[[\]{}]$/.test(event.key);
	if (chord || event.metaKey || target.closest("input, select, dialog")) return;
	const actions: Partial<Record<string, () => unknown>> = {
		...Object.fromEntries(panels.slice(0, 9).map(({ id }, i) => [i + 1, () => go({ panel: id })])),
		m: () => stepMetric(selection, 1),
		M: () => stepMetric(selection, -1),
		"[": () => stepMoment(selection, -1),
		"]": () => stepMoment(selection, 1),
		"{": () => stepWindow(selection, -1),
		"}": () => stepWindow(selection, 1),
		p: () => selection.hasTimeline && go(selection.atMoment("peak")),
		"0": () => go(everything()),
		"/": () => focus("search"),
		f: () => focus("filter"),
		t: toggleTheme,
		"?": showHelp,
	};
	const action = actions[event.key];
	if (!action) return;
	event.preventDefault();
	action();
}
