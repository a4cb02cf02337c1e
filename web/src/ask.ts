// Gets answers: from the server, or from those that `view --html` put in this file.
import type { Label, LabelRow, Topics } from "./answers";

export type Parameters = Record<string, string | string[] | undefined>;

/** A question that has no answer, and why. */
export class Refusal extends Error {}

interface Envelope {
	error?: string;
	labels?: LabelRow[];
}

const CACHED_ANSWERS = 60;
const UNNAMED = 1 << 1;
const LANGUAGES = ["unknown", "C", "C++", "Rust", "Fortran", "Go", "Python", "R", "Julia", "other"];
const NO_LABEL: Label = {
	name: "",
	file: "",
	line: 0,
	module: "",
	language: "",
	unnamed: false,
	nameKey: "",
	key: "",
	lineKey: "",
};

const labels = new Map<number, Label>();
const cache = new Map<string, Promise<unknown>>();
const carried = readCarried(document.getElementById("answers")?.textContent);

/** A question went unanswered, so the page lacks something. */
let isOutdated = false;

export const offline = carried !== undefined;

function questionText(topic: string, search: URLSearchParams): string {
	search.sort();
	return `${topic}?${search.toString()}`;
}

function question(topic: string, parameters: Parameters): string {
	const search = new URLSearchParams();
	for (const [name, values] of Object.entries(parameters))
		for (const value of [values ?? []].flat()) if (value) search.append(name, value);
	return questionText(topic, search);
}

function readCarried(text: string | null | undefined): Map<string, string> | undefined {
	if (!text) return undefined;
	const lines = text
		.trim()
		.split(/\r?\n/)
		.map((line) => line.split(/[? ]/));
	return new Map(
		lines.map(([topic = "", search, packed = ""]) => [
			questionText(topic, new URLSearchParams(search)),
			packed,
		]),
	);
}

function unpack(packed: string | undefined): Response {
	if (packed === undefined)
		throw new Refusal("This file does not carry that view. heaptally view on the profile has them all.");
	const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
	return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

async function request(path: string): Promise<Response> {
	const response = await fetch(path).catch(() => undefined);
	isOutdated ||= !response?.ok && path !== "generation";
	if (!response?.ok)
		throw new Refusal(
			"heaptally view does not answer. If it has stopped, start it again and open the address that it prints.",
		);
	return response;
}

async function load(text: string): Promise<unknown> {
	const response = carried ? unpack(carried.get(text)) : await request(`ask/${text}`);
	const answer = (await response.json()) as Envelope;
	if (answer.error !== undefined) throw new Refusal(answer.error);
	for (const [id, name, file, line, module, language, flags, nameKey, lineKey, key] of answer.labels ?? [])
		labels.set(id, {
			name,
			file,
			line,
			module,
			language: LANGUAGES[language] ?? "other",
			unnamed: !!(flags & UNNAMED),
			nameKey: nameKey.toString(36),
			key: key.toString(36),
			lineKey: lineKey.toString(36),
		});
	return answer;
}

export function ask<T extends keyof Topics>(topic: T, parameters: Parameters = {}): Promise<Topics[T]> {
	const text = question(topic, parameters);
	const answer = cache.get(text) ?? load(text);
	cache.delete(text);
	cache.set(text, answer);
	answer.catch(() => cache.delete(text));
	for (const oldest of [...cache.keys()].slice(0, -CACHED_ANSWERS)) cache.delete(oldest);
	return answer as Promise<Topics[T]>;
}

/** For an answer that a panel can do without: gives the reason in its place. */
export function orReason<T>(answer: Promise<T>): Promise<T | string> {
	return answer.catch((error: unknown) => {
		if (error instanceof Refusal) return error.message.replace(/\.?$/, ".");
		throw error;
	});
}

/** Whether `ask` can get an answer. A server has every one. */
export function canAsk(topic: keyof Topics, parameters: Parameters): boolean {
	return !carried || carried.has(question(topic, parameters));
}

/** A label that some answer has referred to. */
export function label(id: number): Label {
	return labels.get(id) ?? NO_LABEL;
}

let generation = 0;

/** Whether the file has changed since the last call, or a request has failed. If so, all answers are forgotten. */
export async function hasChanged(): Promise<boolean> {
	const latest = (await (await request("generation")).json()) as number;
	if (latest === generation && !isOutdated) return false;
	isOutdated = false;
	generation = latest;
	cache.clear();
	return true;
}
