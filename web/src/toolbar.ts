// The controls that choose what every panel is about: metric, resource, moment and filters.
import { canAsk, offline } from "./ask";
import { type Child, h } from "./dom";
import { capital, fit } from "./format";
import { FILTERS, type Selection, everything, get, getAll, go } from "./state";
import { type Choice, type Panel, hint, menu, segments } from "./widgets";

export function metricChoices(selection: Selection): Choice[] {
	return [...selection.resource.metrics]
		.sort((a, b) => Number(b === "resident") - Number(a === "resident"))
		.filter((name) => name === "live" || canAsk("totals", { ...selection.sites, metric: name }))
		.map((name) => selection.metricNamed(name))
		.map((metric) => ({
			text: capital(metric.name),
			title: capital(metric.summary.replaceAll("--", "")),
			chosen: metric === selection.metric,
			changes: selection.withMetric(metric),
		}));
}

function chip(kind: string, text: string, remove?: () => void): HTMLElement {
	const label = `Remove ${kind} ${text}`;
	return h(
		"span.chip",
		{ title: text },
		h("small", {}, kind),
		fit(text, 32),
		remove && h("button", { "aria-label": label, title: "Remove", onclick: remove }, "×"),
	);
}

function timeChip(selection: Selection): Child {
	const { at, from, to } = selection;
	const clear = (): void => {
		const metric = selection.metric.name === "live" ? undefined : get("metric");
		go({ metric, at: undefined, from: undefined, to: undefined });
	};
	if (at) return chip("at", selection.momentName(at), clear);
	const ends = [from ?? "start", to ?? "end"].map((address) => selection.momentName(address));
	return (from ?? to) && chip("allocated", ends.join(" to "), clear);
}

function filterChips(selection: Selection): Child {
	return FILTERS.map((name) =>
		getAll(name).map((word) => {
			const process =
				name === "process" && selection.run.processes.find(({ pid }) => String(pid) === word);
			const remove = (): void => go({ [name]: getAll(name).filter((other) => other !== word) });
			return chip(name, process ? `${process.name} ${word}` : word, offline ? undefined : remove);
		}),
	);
}

function filterBox(): HTMLElement {
	const submit = (event: KeyboardEvent): void => {
		const text = (event.target as HTMLInputElement).value.trim();
		if (event.key !== "Enter" || !text) return;
		const [name, pattern] = text.startsWith("-") ? ["ignore", text.slice(1)] : ["focus", text];
		go({ [name]: [...getAll(name), pattern] });
	};
	return h("input.filter", {
		placeholder: "Filter stacks: regex, or -regex",
		title: "Enter keeps the stacks with a function that matches. A leading - drops them instead.",
		"aria-label": "Filter stacks",
		"data-key": "filter",
		spellcheck: "false",
		onkeydown: submit,
	});
}

export function toolbar(selection: Selection, panel: Panel): Child {
	const { resources } = selection.run;
	const resourceChoices = resources.map((resource, index) => ({
		text: resource.name,
		chosen: resource === selection.resource,
		changes: { ...everything(), resource: index ? resource.name : undefined },
	}));
	return [
		resources.length > 1 && menu("Resource", resourceChoices),
		panel.wholeRun
			? hint("This panel follows the filters, but not the metric or the window.")
			: [segments("Metric", metricChoices(selection)), timeChip(selection)],
		filterChips(selection),
		!offline && filterBox(),
	];
}
