// The flame graph's search. It marks the frames that are drawn, while the server counts and finds all the others.
import type { Figure } from "../answers";
import type { Parameters } from "../ask";
import { type Child, fill, h } from "../dom";
import { type Unit, basename, number, share } from "../format";
import type { Scope } from "../scope";
import { get, go, note } from "../state";
import { figure, searchBox } from "../widgets";
import { type Frame, type FlameCanvas, pathOf } from "./flame-canvas";

interface Graph {
	scope: Scope;
	/** Those of the tree, without its zoom. */
	parameters: Parameters;
	unit: Unit;
	whole: Figure;
	frames: Frame[];
	canvas: FlameCanvas;
}

interface Matches {
	total: Figure;
	/** The largest first. */
	paths: string[];
	/** There are more than `paths`. */
	more: boolean;
}

/** As in src/query/frame_search.c, a text that no frame contains is tried as a regular expression. */
function matcher(text: string, frames: Frame[]): (frame: Frame) => boolean {
	const subjects = ({ label: { name, file, line } }: Frame): string[] => [
		name,
		(text.includes("/") ? file : basename(file)) + (text.includes(":") ? `:${line}` : ""),
	];
	const contains = (frame: Frame): boolean =>
		subjects(frame).some((subject) => subject.toLowerCase().includes(text.toLowerCase()));
	if (frames.some(contains)) return contains;
	try {
		const pattern = new RegExp(text, "i");
		return (frame) => subjects(frame).some((subject) => pattern.test(subject));
	} catch {
		return contains;
	}
}

/** The outermost matches among the frames that the page has, which is all that a file can search. */
function matchesAmong(frames: Frame[], matches: (frame: Frame) => boolean): Matches {
	const found: Frame[] = [];
	for (let pending = frames.slice(0, 1), frame; (frame = pending.pop());) {
		if (frame.parent && !frame.joined && matches(frame)) found.push(frame);
		else pending.push(...frame.children);
	}
	found.sort((a, b) => number(b.total) - number(a.total));
	const sum = found.reduce((total, frame) => total + number(frame.total), 0);
	const estimated = found.some(({ total }) => typeof total === "object");
	return { total: estimated ? [sum, 0] : sum, paths: found.map(pathOf), more: false };
}

export function flameSearch(graph: Graph): { box: HTMLElement; status: HTMLElement } {
	const { scope, parameters, frames } = graph;
	const status = h("span.hint", { "data-found": "", role: "status" });
	let latest: Promise<Matches | undefined> = Promise.resolve(undefined);

	async function zoomToNext(): Promise<void> {
		const paths = (await latest)?.paths ?? [];
		if (paths.length) go({ zoom: paths[(paths.indexOf(get("zoom") ?? "") + 1) % paths.length] });
	}

	function describe({ total, paths, more }: Matches, isComplete: boolean): Child {
		const current = paths.indexOf(get("zoom") ?? "") + 1;
		const listed = `${paths.length}${more ? " or more" : ""}`;
		return [
			figure(total, graph.unit),
			` · ${share(total, graph.whole)} of the graph${isComplete ? "" : ", without the frames too small to draw"} `,
			paths.length > 0 &&
				h(
					"button.link",
					{ onclick: zoomToNext, "data-key": "next match", title: "Enter does the same" },
					current ? `Match ${current} of ${listed}: next` : `Zoom to match 1 of ${listed}`,
				),
		];
	}

	async function find(text: string, matches: (frame: Frame) => boolean): Promise<Matches> {
		if (!scope.canAsk("search", { text })) return matchesAmong(frames, matches);
		const answer = await scope.ask("search", { ...parameters, text });
		return {
			...answer,
			paths: answer.paths.map((keys) => keys.map((key) => key.toString(36)).join(".")),
		};
	}

	async function search(text: string): Promise<void> {
		const matches = text ? matcher(text, frames) : undefined;
		graph.canvas.highlight(matches);
		const turn = (latest = matches
			? find(text, matches).catch(() => undefined)
			: Promise.resolve(undefined));
		fill(status);
		const found = await turn;
		if (found && turn === latest) fill(status, describe(found, scope.canAsk("search", { text })));
	}

	void search(get("search") ?? "");
	const box = searchBox("Search frames", get("search") ?? "", (text) => {
		note({ search: text });
		void search(text);
	});
	box.addEventListener("keydown", ({ key }) => key === "Enter" && void zoomToNext());
	return { box, status };
}
