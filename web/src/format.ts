// Figures and names as the text report prints them.
import type { Figure, Label, Run, Totals } from "./answers";

export type Unit = "bytes" | "count";

const counter = new Intl.NumberFormat("en-US");

export function number(figure: Figure | undefined): number {
	return typeof figure === "object" ? figure[0] : (figure ?? 0);
}

export function figureIn(totals: Totals, key: string): Figure {
	const error = totals[`${key}_error`];
	return error === undefined ? (totals[key] ?? 0) : [totals[key] ?? 0, error];
}

export function count(value: number): string {
	return counter.format(Math.round(value));
}

export function size(bytes: number): string {
	let unit = 0;
	for (; bytes >= 1023.5; unit++) bytes /= 1024;
	const name = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][unit];
	return `${bytes.toFixed(unit && bytes < 99.95 ? 1 : 0)} ${name}`;
}

export function amount(value: number, unit: Unit): string {
	return unit === "bytes" ? size(value) : count(value);
}

/** For axes: "4 KiB", "1.5M". */
export function terse(value: number, unit: Unit): string {
	if (unit === "bytes") return value ? size(value).replace(".0 ", " ") : "0";
	return value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
}

export function brief(figure: Figure, unit: Unit): string {
	return (typeof figure === "object" ? "~" : "") + amount(number(figure), unit);
}

/** "±11%" for an estimate whose error is known. */
export function errorMargin(figure: Figure, unit: Unit): string {
	if (typeof figure !== "object" || !figure[1]) return "";
	const [value, error] = figure;
	return error < value ? `±${Math.ceil((100 * error) / value)}%` : `±${amount(error, unit)}`;
}

export function share(part: Figure, whole: Figure): string {
	const percent = (100 * number(part)) / number(whole) || 0;
	if (percent && percent < 0.05) return "<0.1%";
	return `${percent.toFixed(percent && percent < 0.95 ? 1 : 0)}%`;
}

export function duration(seconds: number): string {
	const whole = Math.round(seconds);
	if (seconds < 0.9995) return `${(seconds * 1000).toFixed(seconds && seconds < 0.00995 ? 1 : 0)} ms`;
	if (whole < 120) return `${seconds.toFixed(seconds < 9.995 ? 2 : 1)} s`;
	if (whole < 7200) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
	return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

export function time(run: Run, value: number): string {
	if (run.time_unit === "seconds") return duration(value);
	return run.time_unit === "calls" ? `${count(value)} calls` : `${size(value)} allocated`;
}

export function counted(value: number, one: string, many = `${one}s`): string {
	return `${count(value)} ${value === 1 ? one : many}`;
}

export function capital(text: string): string {
	return text.charAt(0).toUpperCase() + text.slice(1);
}

export function basename(path: string): string {
	return path.slice(path.lastIndexOf("/") + 1);
}

/** With its folder, where every package has a file of that name. */
function shortPath(path: string): string {
	return /[^/]+\/(__init__\.py|mod\.rs)$/.exec(path)?.[0] ?? basename(path);
}

export function fileAndLine(file: string, line: number): string {
	return shortPath(file) + (line ? `:${line}` : "");
}

/** "parse.c:12", or the module where the name does not already say it. */
export function where(label: Label): string {
	if (label.file) return fileAndLine(label.file, label.line);
	return label.name.startsWith(basename(label.module)) ? "" : basename(label.module);
}

/** Replaces template arguments with dots. Rust's leading `<T as Trait>` becomes T. */
function withoutArguments(name: string): string {
	let depth = 0;
	let kept = "";
	for (const token of name.replace(/^<(.+?) as .+>::/, "$1::").split(/(operator[<>=-]+|->|[<>])/)) {
		if (token === ">" && depth) depth--;
		else if (token === "<" && !depth && !/\w$/.test(kept))
			kept += token; // As in Python's <module>.
		else if (token === "<" && !depth++) kept += "<…>";
		else if (!depth) kept += token;
	}
	return kept;
}

/** A name that is too long loses its template arguments, then its namespaces, and then its end. */
export function fit(name: string, length: number): string {
	if (name.length <= length) return name;
	const scopes = withoutArguments(name).split("::");
	// A closure or an operator says little without the name before it.
	const least = /^(\{|operator)/.test(scopes.at(-1) ?? "") ? 2 : 1;
	while (scopes.length > least && scopes.join("::").length > length) scopes.shift();
	const short = scopes.join("::");
	return short.length <= length ? short : `${short.slice(0, Math.max(length - 1, 0))}…`;
}

/** What the filters `under` and `outside` take to mean this function alone. */
export function functionWord(label: Label): string {
	return `${label.name} in ${label.file}`;
}

/** A metric as a button or a column calls it. */
export function metricTitle(name: string): string {
	return capital(name.replace("_", " "));
}

/** "+1.2 MiB", from one figure to another. */
export function change(older: Figure, newer: Figure, unit: Unit): string {
	const difference = number(newer) - number(older);
	const estimated = typeof older === "object" || typeof newer === "object";
	const sign = difference < 0 ? "−" : difference ? "+" : "";
	return sign + brief(estimated ? [Math.abs(difference), 0] : Math.abs(difference), unit);
}
