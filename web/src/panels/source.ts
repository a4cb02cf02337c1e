// Source files, with a figure beside each line.
import type { Figure, Share, Topics } from "../answers";
import { type Parameters, ask, canAsk, label, orReason } from "../ask";
import { type Child, h, onWidth, percent } from "../dom";
import { basename, counted, number } from "../format";
import { type Selection, get, link, note, positions } from "../state";
import {
	type Panel,
	card,
	empty,
	figure,
	footnote,
	functionLink,
	hint,
	nothing,
	wrappersToggle,
} from "../widgets";
import { type HolderLinks, holderLinks } from "./holder-links";

/** A longer file shows only the lines near those with figures. */
const MOST_LINES = 3000;
const LINES_AROUND = 12;

/** Comments and strings on one line, which is enough to guide the eye in most languages. */
function tint(text: string, path: string): Child {
	const comment = /\.(py|r|jl|sh|pl|rb)$/i.test(path) ? "#.*" : "//.*|/\\*.*?(?:\\*/|$)";
	return text
		.split(new RegExp(`(${comment}|"(?:[^"\\\\]|\\\\.)*")`))
		.map((part, i) =>
			i % 2 ? h(part.startsWith('"') ? "span.string" : "span.comment", {}, part) : part,
		);
}

/** Scrolls to where the user left it, or else to `first`. */
function scrolled(holder: HTMLElement, id: string, first: () => number): HTMLElement {
	onWidth(holder, () =>
		holder.scrollTo(positions.get(`left ${id}`) ?? 0, positions.get(`top ${id}`) ?? first()),
	);
	holder.addEventListener("scroll", () => {
		if (holder.isConnected)
			positions.set(`top ${id}`, holder.scrollTop).set(`left ${id}`, holder.scrollLeft);
	});
	return holder;
}

function listing(
	selection: Selection,
	path: string,
	lines: Share[],
	text: string[] | undefined,
	held: HolderLinks,
): HTMLElement {
	const byNumber = new Map(lines.map((line) => [label(line.label).line, line]));
	const weight = (line: Share): number => number(line.self) + number(line.total);
	const ofFunction = lines.filter((line) => label(line.label).key === get("function"));
	const heaviest = (ofFunction.length ? ofFunction : lines).reduce<Share | undefined>(
		(a, b) => (a && weight(a) >= weight(b) ? a : b),
		undefined,
	);
	const chosen = Number(get("line")) || (heaviest ? label(heaviest.label).line : 1);
	const most = Math.max(...lines.map(({ total }) => number(total)));
	const around = (line: number): number[] =>
		!text
			? [line]
			: Array.from({ length: 2 * LINES_AROUND + 1 }, (_, i) => line - LINES_AROUND + i).filter(
					(near) => near > 0 && (near <= text.length || near === line),
				);
	const every = text && text.length <= MOST_LINES ? text.map((_, i) => i + 1) : [];
	const wanted = [...byNumber.keys(), ...(text ? [chosen] : [])];
	const numbers = [...new Set([...every, ...wanted.flatMap(around)])].sort((a, b) => a - b);

	const cell = (value: Figure | undefined, kind: string): Child =>
		h(
			`td.number.${kind}`,
			{ style: { "--share": percent(number(value) / most) } },
			value !== undefined && number(value) > 0 && figure(value, selection.unit),
		);
	const rows = numbers.map((line, i) => {
		const entry = byNumber.get(line);
		const kinds = `${entry ? ".counted" : ""}${text && line > (numbers[i - 1] ?? line) + 1 ? ".gap" : ""}`;
		return h(
			`tr${kinds}`,
			{ "data-line": line, "aria-selected": line === chosen },
			cell(entry?.self, "own"),
			cell(entry?.total, "all"),
			h("td.line", {}, line),
			h(
				"td.code",
				{},
				text ? tint(text[line - 1] ?? "", path) : entry && functionLink(label(entry.label)),
				held({ name: "", file: path, line }),
			),
		);
	});
	const holder = h(
		"div.listing",
		{ tabindex: 0, "data-key": "listing" },
		h(
			"table",
			{},
			h(
				"thead",
				{},
				lines.length > 0 &&
					h("tr", {}, h("th.number", {}, "Own"), h("th.number", {}, "In all"), h("th"), h("th")),
			),
			h("tbody", {}, rows),
		),
	);
	return scrolled(
		holder,
		path,
		() => (rows[numbers.indexOf(chosen)]?.offsetTop ?? 0) - holder.clientHeight / 3,
	);
}

async function readText(parameters: Parameters): Promise<Topics["source"] | string> {
	if (!canAsk("source", parameters))
		return "This page does not hold the text of this file; see --with-source.";
	return orReason(ask("source", parameters));
}

/** Whether a link to a variable's declaration led here. Its file need not have any figure. */
function showsDeclaration(): boolean {
	return !!get("file") && get("file") === get("declaring");
}

async function fileCard(
	selection: Selection,
	answer: Topics["lines"],
	file: Share | undefined,
): Promise<Child> {
	if (!file && !showsDeclaration())
		return card(
			"source",
			selection.scope("all"),
			basename(get("file") ?? ""),
			null,
			empty(
				"This file has little or nothing here",
				"Choose one from the list, or another metric or moment.",
			),
		);
	const path = file ? label(file.label).file : (get("file") ?? "");
	const found = await readText(file ? { label: String(file.label) } : { declaring: path });
	const remarks =
		typeof found === "string"
			? [found]
			: [
					found.guessed && `This is ${found.path}, found by the end of its path.`,
					found.newer && "The file has changed since the run, so lines may have moved.",
				];
	const text =
		typeof found === "string"
			? undefined
			: found.text
					.replace(/^\uFEFF/, "")
					.replace(/\r?\n$/, "")
					.split(/\r\n|\r|\n/);
	return card(
		"source",
		selection.scope("all"),
		[basename(path), hint(path)],
		file && wrappersToggle(),
		remarks.map((remark) => remark && h("p.remark", {}, remark)),
		listing(
			selection,
			path,
			answer.lines.filter((line) => label(line.label).file === path),
			text,
			await holderLinks(selection),
		),
		answer.lines_omitted > 0 && footnote("This page leaves out the figures of the smallest lines."),
	);
}

export const source: Panel = {
	id: "source",
	title: "Source",
	group: "Code",
	icon: "M5.5 4 2 8l3.5 4M10.5 4 14 8l-3.5 4",
	offered: ({ run }) => !run.is_inspection || showsDeclaration(),
	async render(selection) {
		const scope = selection.scope("all");
		const answer = await scope.ask("lines", { wrappers: get("wrappers") });
		if (!answer.files.length && showsDeclaration()) return fileCard(selection, answer, undefined);
		if (!answer.files.length) {
			const { total } = await scope.ask("totals");
			return card(
				"source",
				selection.scope("all"),
				"Source",
				null,
				!number(total)
					? nothing(selection)
					: empty(
							"No frame here has a line",
							"Build the program with -g, or install its debug files and run ",
							h("code", {}, "heaptally symbolize"),
							".",
						),
			);
		}
		const files = [...answer.files].sort(
			(a, b) => number(b.self) - number(a.self) || number(b.total) - number(a.total),
		);
		// A new save must not take the reader to whichever file has become the heaviest.
		if (!get("file") && !selection.run.complete) note({ file: label(files[0]?.label ?? 0).file });
		const chosen = get("file") ? files.find((file) => label(file.label).file === get("file")) : files[0];
		const names = files.map((file) => basename(label(file.label).file));
		const entry = (file: Share): Child => {
			const path = label(file.label).file;
			const ambiguous = names.indexOf(basename(path)) !== names.lastIndexOf(basename(path));
			return h(
				"a",
				{
					href: link({ file: path, line: undefined, function: undefined }),
					title: path,
					"aria-current": file === chosen,
				},
				h(
					"span.name",
					{},
					path
						.split("/")
						.slice(ambiguous ? -2 : -1)
						.join("/"),
				),
				number(file.self) ? figure(file.self, selection.unit) : hint("calls"),
			);
		};
		return h(
			"div.columns.source",
			{},
			card(
				"files",
				scope,
				"Files",
				hint("own"),
				scrolled(h("div.files", {}, files.map(entry)), "files", () => 0),
				answer.files_omitted > 0 &&
					footnote(`${counted(answer.files_omitted, "smaller file")} not listed.`),
			),
			await fileCard(selection, answer, chosen),
		);
	},
};
