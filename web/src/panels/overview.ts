// The first screen: what held the memory at the peak, and why the process was that large.
import type { Figure, Ledger, Owner, Ranking, Run } from "../answers";
import { type Parameters, ask, label } from "../ask";
import { type Child, fill, h, percent } from "../dom";
import { type Unit, capital, counted, figureIn, fit, number, share, size, time } from "../format";
import { type Selection, link } from "../state";
import { siteColours } from "../timeline";
import { type Panel, bar, card, figure, footnote, hint, nothing, place, swatch } from "../widgets";
import { firstFindings } from "./findings";
import { cgroupCard, footprintCard } from "./footprint";

function tile(
	id: string,
	title: string,
	value: Figure,
	unit: Unit,
	detail: Child,
	changes: Parameters,
): Child {
	const href = link({ at: undefined, from: undefined, to: undefined, ...changes });
	return h(
		"a.tile",
		{ href, "data-tile": id },
		h("span", {}, title),
		figure(value, unit),
		h("small", {}, detail),
	);
}

export async function headline(selection: Selection): Promise<Child> {
	const { run, resource, isHeap } = selection;
	const { heap } = (await ask("report", { ...selection.sites, section: "heap" })) as {
		heap: Record<string, number>;
	};
	const unit = resource.sized ? "bytes" : "count";
	const { resident } = run;
	const peakTitle = isHeap ? "Heap peak" : "Most at once";
	const countsBlocks = !!heap.calls || !heap.bytes; // Massif's files count none.
	return [
		isHeap &&
			resident &&
			tile(
				"resident",
				"Peak in RAM",
				resident.peak,
				"bytes",
				[
					`at ${time(run, resident.peak_time)}`,
					run.processes.length > 1 && ", all processes",
					resident.limit > 0 && ` · ${share(resident.peak, resident.limit)} of the limit`,
				],
				{ metric: undefined },
			),
		tile(
			"peak",
			selection.isFiltered ? `Share of the ${peakTitle.toLowerCase()}` : peakTitle,
			figureIn(heap, "peak"),
			unit,
			`at ${time(run, resource.peak_time)}`,
			{ metric: "peak" },
		),
		countsBlocks &&
			tile(
				"calls",
				isHeap ? "Allocations" : "Made",
				figureIn(heap, "calls"),
				"count",
				`${share(figureIn(heap, "temporary"), figureIn(heap, "calls"))} temporary`,
				{ metric: "calls" },
			),
		resource.sized &&
			tile(
				"bytes",
				"Allocated in all",
				figureIn(heap, "bytes"),
				unit,
				countsBlocks && `${size((heap.bytes ?? 0) / (heap.calls || 1))} on average`,
				{ metric: "bytes" },
			),
		tile(
			"unfreed",
			"Unfreed at the end",
			figureIn(heap, "unfreed"),
			unit,
			isHeap && countsBlocks
				? `in ${counted(heap.unfreed_blocks ?? 0, "block")}`
				: "when their process ended",
			{ metric: "unfreed" },
		),
	];
}

/** The top places, each with the callers through which most of its figure came. */
export function rankingList(
	ranking: Ranking,
	unit: Unit,
	colour: (id: number) => string,
	remark: (row: Ranking["places"][0]) => Child,
): HTMLElement {
	const row = (name: Child, value: Figure, shade: string, detail: Child, extra: Child): HTMLElement =>
		h(
			"li",
			{},
			swatch(shade),
			h("div.who", {}, name, h("small", {}, detail)),
			h("div.much", {}, figure(value, unit), h("small", {}, extra)),
			bar(value, ranking.total, shade),
			h("span.share", {}, share(value, ranking.total)),
		);
	const others = h(
		"a.quiet",
		{ href: link({ panel: "sites" }) },
		counted(ranking.rest_count, "other place"),
	);
	return h(
		"ol.ranking",
		{},
		ranking.places.map((entry) => {
			const via = entry.via.map((id) => fit(label(id).name, 30)).join(" ‹ ");
			return row(
				place(label(entry.label), 48),
				entry.figure,
				colour(entry.label),
				via && `from ${via}`,
				remark(entry),
			);
		}),
		ranking.rest_count > 0 && row(others, ranking.rest, "rest", "", ""),
	);
}

/** The peak is explained by the highest measurement, which may be of another time that came close to it. */
function measuredApart(run: Run, peak: Ledger): string | false {
	const apart = Math.abs(peak.time - (run.resident?.peak_time ?? 0)) > (run.moments.at(-1)?.time ?? 0) / 50;
	return apart && `at ${time(run, peak.time)}, the measurement nearest to the peak in size`;
}

async function holders(selection: Selection): Promise<Child> {
	const { metric, parameters, unit } = selection;
	const [ranking, totals, colour] = await Promise.all([
		ask("ranking", parameters),
		ask("totals", parameters),
		siteColours(selection),
	]);
	const remark = ({ figure: value, other, asked }: Ranking["places"][0]): Child => {
		if (metric.name === "resident" && number(asked) > 1.1 * number(value) + 65536)
			return `of ${size(number(asked))} allocated`;
		if (!number(other)) return "";
		return metric.counts ? size(number(other)) : counted(number(other), "block");
	};
	const inRam = metric.name === "resident" && (await ask("ledgers", selection.sites)).peak;
	const when = totals.window || (inRam && (measuredApart(selection.run, inRam) || "at the peak"));
	return card(
		"ranking",
		[metric.heading, when && hint(when)],
		figure(ranking.total, unit),
		ranking.places.length ? rankingList(ranking, unit, colour, remark) : nothing(selection),
	);
}

function ownerRow(owner: Owner, total: number): HTMLElement {
	const shade = `part-${owner.part}`;
	const value: Figure =
		owner.resident_error === undefined ? owner.resident : [owner.resident, owner.resident_error];
	const where = owner.line ? `${owner.file?.split("/").at(-1) ?? ""}:${owner.line}` : owner.file;
	const detail = [where, owner.note].filter(Boolean).join(" · ");
	return h(
		"li",
		{},
		swatch(shade),
		h("div.who", {}, h("span.place", {}, fit(owner.function, 48)), h("small", {}, detail)),
		h("div.much", {}, figure(value, "bytes")),
		bar(value, total, shade),
		h("span.share", {}, share(value, total)),
	);
}

/** Shown where the heap's places alone would leave out much of the peak. A small program is mostly its code. */
async function owners(selection: Selection): Promise<Child> {
	if (!selection.run.resident || selection.at) return null;
	const { peak, owners: rows } = await ask("ledgers", selection.sites);
	const isLarge = ({ part, resident }: Owner): boolean =>
		part !== "live" && resident > Math.max((peak?.total ?? 0) / 10, (part === "files" ? 32 : 4) << 20);
	if (!peak || !rows.some(isLarge)) return null;
	return card(
		"owners",
		["Who had the RAM", hint("at the peak")],
		figure(peak.total, "bytes"),
		h(
			"ol.ranking",
			{},
			rows
				.filter((owner) => owner.resident > peak.total / 100)
				.map((owner) => ownerRow(owner, peak.total)),
		),
	);
}

function processName(run: Run, pid: number): string {
	return run.processes.find((process) => process.pid === pid)?.name ?? "the process";
}

/** The owners name who mapped it. Their whole stacks are those of another resource. */
function mappingsRemark(run: Run): Child {
	const href = link({ resource: "mapping", metric: undefined });
	return run.resources.some(({ name }) => name === "mapping")
		? footnote("Much was mapped outside the heap. ", h("a", { href }, "See who mapped it"))
		: footnote(
				"Much was mapped outside the heap. To browse those mappings here, record with ",
				h("code", {}, "--track memory,mapping"),
				".",
			);
}

async function ledger(selection: Selection): Promise<Child> {
	const { run, at } = selection;
	if (!run.resident || !selection.isHeap) return null;
	const { peak, end, moments } = await ask("ledgers", selection.sites);
	const marked = at && Object.hasOwn(moments, at) ? moments[at] : undefined;
	const main = marked ?? peak ?? end;
	if (!main) return null;
	const endTitle =
		run.processes.length > 1 && end ? `${fit(processName(run, end.pid), 12)}’s end` : "at the end";
	const columns: [string, Ledger][] = [
		[
			marked
				? `at ${fit(at ?? "", 14)}`
				: !peak
					? endTitle
					: measuredApart(run, peak)
						? `at ${time(run, peak.time)}`
						: "at the peak",
			main,
		],
	];
	if (end && end !== main) columns.push([endTitle, end]);

	const keptIndex = run.resident.parts.findIndex(({ key }) => key === "kept");
	const keeper = (end?.parts[keptIndex] ?? 0) > (main.parts[keptIndex] ?? 0) ? end : main;
	const parts = run.resident.parts
		.map((part, index) => ({
			...part,
			text: (index === keptIndex && keeper?.kept_text) || part.text,
			index,
			bytes: main.parts[index] ?? 0,
		}))
		.filter(({ index }) => columns.some(([, column]) => column.parts[index]))
		.sort((a, b) => b.bytes - a.bytes);
	const cell = (column: Ledger, index: number): Child => {
		const bytes = column.parts[index] ?? 0;
		return h("td.number", {}, figure(column.estimated && index === 0 ? [bytes, 0] : bytes, "bytes"));
	};
	const returnable = Math.max(...columns.map(([, column]) => column.returnable));
	return card(
		"ledger",
		run.processes.length > 1 ? "Why they were that large" : "Why it was that large",
		figure(main.total, "bytes"),
		h(
			"div.stack",
			{},
			parts.map(
				({ key, text, bytes }) =>
					bytes > 0 &&
					h("i", {
						title: `${text}: ${size(bytes)}`,
						style: { width: percent(bytes / main.total), background: `var(--part-${key})` },
					}),
			),
		),
		h(
			"div.table.tight",
			{},
			h(
				"table",
				{},
				h(
					"thead",
					{},
					h(
						"tr",
						{},
						h("th.wide", {}, "In RAM"),
						h("th"),
						columns.map(([title]) => h("th.number", {}, title)),
					),
				),
				h(
					"tbody",
					{},
					parts.map(({ key, text, bytes, index }) =>
						h(
							"tr",
							{ "data-part": key },
							h("td.wide", {}, swatch(`part-${key}`), capital(text)),
							h("td.number.share", {}, share(bytes, main.total)),
							columns.map(([, column]) => cell(column, index)),
						),
					),
				),
			),
		),
		parts.some(({ key, bytes }) => key === "mappings" && bytes > main.total / 4) && mappingsRemark(run),
		main.copied > main.total / 20 &&
			footnote(`${size(main.copied)} of this is copies of pages that were written to after a fork.`),
		main.uncollected > main.total / 10 &&
			footnote(`${size(main.uncollected)} of this may be garbage: no collection had looked at it yet.`),
		main.lazy_free > main.total / 100 &&
			footnote(
				`${size(main.lazy_free)} of this was lazily freed: the kernel takes it when it needs RAM.`,
			),
		returnable > main.total / 50 &&
			footnote(
				"malloc_trim(0) would have returned up to ",
				size(returnable),
				". ",
				h("a", { href: link({ panel: "pages" }) }, "See the heap’s pages"),
			),
	);
}

async function caveats(selection: Selection): Promise<Child> {
	const totals = await ask("totals", selection.parameters);
	const unseen = totals.caveats.filter(({ gravity }) => gravity !== "warning");
	return (
		unseen.length > 0 &&
		card(
			"caveats",
			"What was not seen",
			null,
			h(
				"ul.sentences",
				{},
				unseen.map(({ gravity, text }) => h("li", {}, h("span.badge", {}, gravity), text)),
			),
		)
	);
}

export const overview: Panel = {
	id: "overview",
	title: "Overview",
	group: "",
	icon: "M2 2h5v7H2zM9 2h5v4H9zM9 8h5v6H9zM2 11h5v3H2z",
	async render(selection) {
		const [owned, who, why, unseen] = await Promise.all([
			owners(selection),
			holders(selection),
			ledger(selection),
			caveats(selection),
		]);
		const isWhole = !selection.isFiltered && !selection.at;
		const outside = isWhole && [footprintCard(selection.run), cgroupCard(selection.run)];
		const left = h("div.rows", {}, outside, owned, who);
		// Findings take longest to work out, and nothing lies below them that they would push aside.
		firstFindings(selection).then(
			(found) => fill(left, outside, owned, who, found),
			() => undefined,
		);
		return h("div.columns.overview", {}, left, (why || unseen) && h("div.rows", {}, why, unseen));
	},
};
