// The small parts that panels are made of.
import type { Figure, Label } from "./answers";
import { type Parameters, Refusal, offline } from "./ask";
import { type Attributes, type Child, fill, h, percent, svg } from "./dom";
import { type Unit, brief, change, count, errorMargin, fit, number, where } from "./format";
import type { Scope } from "./scope";
import { type Selection, aboutFunction, everything, get, go, link } from "./state";

const LONGEST_NAME = 200;

export interface Panel {
	id: string;
	title: string;
	group: string;
	/** An SVG path in a square of 16. */
	icon: string;
	/** Without this, every profile has it. */
	offered?: (selection: Selection) => boolean;
	render: (selection: Selection) => Promise<Child>;
}

export function icon(path: string): SVGElement {
	return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true }, svg("path", { d: path }));
}

export function figure(value: Figure, unit: Unit): HTMLElement {
	const exact = `${count(number(value))}${unit === "bytes" ? " bytes" : ""}`;
	const error = errorMargin(value, unit);
	return h(
		number(value) || error ? "span.figure" : "span.figure.nothing",
		{ "data-value": number(value), title: typeof value === "object" ? `An estimate: ${exact}` : exact },
		brief(value, unit),
		error && h("small", {}, ` ${error}`),
	);
}

/** The change from one figure to another, coloured by its direction. */
export function difference(older: Figure, newer: Figure, unit: Unit): HTMLElement {
	const value = number(newer) - number(older);
	const kind = value > 0 ? ".grew" : value < 0 ? ".shrank" : "";
	return h(`span.figure${kind}`, { "data-value": value }, change(older, newer, unit));
}

export function swatch(colour: string): HTMLElement {
	return h("i.swatch", { "data-colour": colour, style: { background: `var(--${colour})` } });
}

export function bar(part: Figure, whole: Figure, colour = "accent"): HTMLElement {
	const style = { width: percent(number(part) / number(whole)), background: `var(--${colour})` };
	return h("span.bar", {}, number(part) > 0 && h("i", { style }));
}

/** A name that `fitNames` shortens as far as its place requires. */
export function name(text: string, href?: string): HTMLElement {
	return h(href ? "a.name" : "span.name", { href, title: text, "data-name": "" }, fit(text, LONGEST_NAME));
}

/** Names are in a font of fixed width, so the part that is in sight tells how many letters have room. */
export function fitNames(): void {
	const names = [...document.querySelectorAll<HTMLElement>("[data-name]")];
	const show = (element: HTMLElement, length: number): void => {
		if (element.firstChild) element.firstChild.nodeValue = fit(element.title, length);
	};
	for (const element of names) show(element, LONGEST_NAME);
	const rooms = names.map(({ clientWidth, scrollWidth, textContent }) =>
		clientWidth && scrollWidth > clientWidth
			? Math.floor((textContent.length * clientWidth) / scrollWidth)
			: LONGEST_NAME,
	);
	names.forEach((element, i) => show(element, rooms[i] ?? LONGEST_NAME));
}

/** `changes` are those of the scope that the figure beside it has, if that is not the whole selection. */
export function functionLink(label: Label, changes: Parameters = {}): HTMLElement {
	return name(label.name, link({ ...changes, ...aboutFunction(label) }));
}

/** Leads to the line, or for a whole function to its heaviest. */
export function sourceLink(label: Label, changes: Parameters = {}): Child {
	if (!label.file) return h("span.where.module", { title: label.module }, where(label));
	const line = String(label.line || "");
	const href = link({ ...changes, panel: "source", file: label.file, line, function: label.key });
	return h("a.where", { href, title: label.file }, where(label));
}

/** A function that leads to its callers, and a line that leads to its source. */
export function place(label: Label, changes: Parameters = {}): HTMLElement {
	return h("span.place.wraps", {}, functionLink(label, changes), sourceLink(label, changes));
}

/** Names the choices that the figures beside it do not follow. */
export function scopeNote({ ignored }: Scope): Child {
	const list = new Intl.ListFormat("en-GB").format(ignored);
	const title = `These figures stay the same whichever ${list} you choose.`;
	return (
		ignored.length > 0 &&
		h("span.ignores", { title, "data-ignores": ignored.join(" ") }, `ignores the ${list}`)
	);
}

/** `scope` is the one through which its figures were asked for. */
export function card(id: string, scope: Scope, title: Child, tools: Child, ...body: Child[]): HTMLElement {
	const head = h("header", {}, h("h2", {}, title, scopeNote(scope)), h("div.tools", {}, tools));
	return h("section.card", { "data-card": id }, head, ...body);
}

export function hint(...text: Child[]): HTMLElement {
	return h("span.hint", {}, text);
}

export function footnote(...text: Child[]): HTMLElement {
	return h("p.footnote", {}, text);
}

export function empty(title: string, ...advice: Child[]): HTMLElement {
	return h("div.empty", {}, h("h3", {}, title), h("p", {}, advice));
}

/** For a selection whose total is 0. */
export function nothing(selection: Selection): HTMLElement {
	const narrowed = selection.isFiltered || selection.isRanged || selection.at !== undefined;
	const ownPeak = selection.metrics.find(
		(metric) => metric.name === "own_peak" && metric !== selection.metric,
	);
	return empty(
		`Nothing counts toward “${selection.metric.name.replace("_", " ")}” here`,
		ownPeak && [h("a", { href: link(selection.withMetric(ownPeak)) }, "Show this at its own peak"), ". "],
		narrowed
			? ["Choose another metric or moment, or ", resetLink("clear the selection"), "."]
			: "Choose another metric. What the recording could not see is listed on the overview.",
	);
}

function resetLink(text: string): HTMLElement {
	return h("a", { href: link(everything()) }, text);
}

export function failure(error: unknown): HTMLElement {
	if (!(error instanceof Refusal)) console.error(error);
	return h(
		"div.empty.failure",
		{ role: "alert" },
		h("h3", {}, "This cannot be shown"),
		h("p", {}, error instanceof Error ? error.message : String(error)),
		h("p", {}, resetLink("Back to the whole run")),
	);
}

export interface Choice {
	text: string;
	title?: string;
	chosen: boolean;
	changes: Parameters;
}

export function segments(name: string, choices: Choice[]): HTMLElement {
	const button = ({ text, title, chosen, changes }: Choice): HTMLElement =>
		h(
			"button",
			{ title, "aria-pressed": chosen, "data-key": `${name} ${text}`, onclick: () => go(changes) },
			text,
		);
	return h("div.segments", { role: "group", "aria-label": name }, choices.map(button));
}

/** Segments for one setting, whose first value is the one that goes without saying. */
export function switcher(setting: string, values: [string, string][], also: Parameters = {}): HTMLElement {
	return segments(
		setting,
		values.map(([value, text], index) => ({
			text,
			chosen: get(setting) === (index ? value : undefined),
			changes: { ...also, [setting]: index ? value : undefined },
		})),
	);
}

export function menu(name: string, choices: Choice[]): HTMLElement {
	const choose = (event: Event): void =>
		go(choices[(event.target as HTMLSelectElement).selectedIndex]?.changes ?? {});
	const options = choices.map(({ text, chosen }) => h("option", { selected: chosen }, text));
	return h("select", { "aria-label": name, "data-key": name, onchange: choose }, options);
}

export function toggle(text: string, title: string, pressed: boolean, changes: Parameters): HTMLElement {
	return h(
		"button.plain",
		{ title, "aria-pressed": pressed, "data-key": text, onclick: () => go(changes) },
		text,
	);
}

/** Sets the parameter `wrappers`, for which a file has no answers. */
export function wrappersToggle(): Child {
	const title = "Keep operator new, containers and other frames that allocate for their caller";
	const on = !!get("wrappers");
	return (
		!offline && toggle("Allocator frames", title, on, { wrappers: on ? undefined : "1", zoom: undefined })
	);
}

export function searchBox(placeholder: string, value: string, search: (text: string) => void): HTMLElement {
	const attributes: Attributes = {
		type: "search",
		placeholder,
		value,
		spellcheck: "false",
		"aria-label": placeholder,
		"data-key": "search",
		oninput: (event) => search((event.target as HTMLInputElement).value),
	};
	return h("input", attributes);
}

const tip = h("div.tip", { role: "tooltip", hidden: true });

export function showTip(at: { clientX: number; clientY: number }, ...content: Child[]): void {
	if (!tip.isConnected) document.body.append(tip);
	fill(tip, content).hidden = false;
	const { offsetWidth: width, offsetHeight: height } = tip;
	const left = at.clientX + 16 + width < innerWidth ? at.clientX + 16 : at.clientX - 16 - width;
	const top = at.clientY + 16 + height < innerHeight ? at.clientY + 16 : at.clientY - 12 - height;
	tip.style.transform = `translate(${Math.max(left, 4)}px, ${Math.max(top, 4)}px)`;
}

export function hideTip(): void {
	tip.hidden = true;
}

export function tipRow(name: Child, value: Child): HTMLElement {
	return h("div.tip-row", {}, h("span", {}, name), h("b", {}, value));
}

export function legend(entries: [colour: string, text: Child][]): HTMLElement {
	return h(
		"div.legend",
		{},
		entries.map(([colour, text]) => h("span", {}, swatch(colour), text)),
	);
}
