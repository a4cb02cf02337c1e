// The controls that choose what every panel is about: metric, resource, moment and filters.
import { offline } from "./ask";
import { type Child, h } from "./dom";
import { capital, fit, metricTitle } from "./format";
import { FILTERS } from "./scope";
import { type Selection, everything, get, getAll, go } from "./state";
import { type Choice, menu, segments } from "./widgets";

export function metricChoices(selection: Selection): Choice[] {
	return selection.metrics.map((metric) => ({
		text: metricTitle(metric.name),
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
	return (
		(from ?? to) &&
		chip(selection.metric.name === "own_peak" ? "from" : "allocated", ends.join(" to "), clear)
	);
}

function filterChips(selection: Selection): Child {
	return FILTERS.map((name) =>
		getAll(name).map((word) => {
			const process =
				name === "process" && selection.run.processes.find(({ pid }) => String(pid) === word);
			const remove = (): void => go({ [name]: getAll(name).filter((other) => other !== word) });
			// A function's word ends in the whole path of its file, if it has one.
			const text = ["under", "outside"].includes(name)
				? word.replace(/ in (\S*\/)+/, " in ").replace(/ in $/, "")
				: word;
			return chip(name, process ? `${process.name} ${word}` : text, offline ? undefined : remove);
		}),
	);
}

function submitFilter(event: KeyboardEvent): void {
	const box = event.target as HTMLInputElement;
	const [, minus, text = ""] = /^(-?)(.*)/.exec(box.value.trim()) ?? [];
	if (event.key !== "Enter" || !text) return;
	const name = minus ? "without" : "with";
	box.value = "";
	go({ [name]: [...new Set([...getAll(name), text])] });
}

/** There is only ever this one, so that what is being typed outlasts a new drawing. */
const filterBox = h("input.filter", {
	placeholder: "Filter by function or file, or -text",
	title: "Enter keeps the stacks with a function or file that has this text, or matches it as a regular expression. A leading - drops them instead.",
	"aria-label": "Filter stacks",
	"data-key": "filter",
	spellcheck: "false",
	onkeydown: submitFilter,
});

export function toolbar(selection: Selection): Child {
	const { resources } = selection.run;
	const resourceChoices = resources.map((resource, index) => ({
		text: resource.name,
		chosen: resource === selection.resource,
		changes: { ...everything(), resource: index ? resource.name : undefined },
	}));
	return [
		resources.length > 1 && menu("Resource", resourceChoices),
		segments("Metric", metricChoices(selection)),
		timeChip(selection),
		filterChips(selection),
		!offline && !selection.run.is_inspection && filterBox,
	];
}
