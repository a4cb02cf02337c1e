// The first screen: what held the memory at the peak, and why the process was that large.
import type { Figure, Ledger, Owner, Ranking, Run } from "../answers";
import { type Child, h, percent } from "../dom";
import { capital, counted, fit, number, share, size, time } from "../format";
import { type Selection, choosing, link } from "../state";
import { siteColours } from "../timeline";
import { type Panel, bar, card, figure, footnote, hint, name, nothing, swatch } from "../widgets";
import { firstFindings } from "./findings";
import { cgroupCard, footprintCard } from "./footprint";
import { mainHolders } from "./holder-links";
import { leftovers } from "./leaks";
import { rankingList } from "./ranking";

/** The peak is explained by the highest measurement, which may be of another time that came close to it. */
function measuredApart(run: Run, peak: Ledger): string | false {
	const apart = Math.abs(peak.time - (run.resident?.peak_time ?? 0)) > (run.moments.at(-1)?.time ?? 0) / 50;
	return apart && `at ${time(run, peak.time)}, the measurement nearest to the peak in size`;
}

async function allocators(selection: Selection): Promise<Child> {
	const { metric, unit } = selection;
	const scope = selection.scope("all");
	const [ranking, totals, colour] = await Promise.all([
		scope.ask("ranking"),
		scope.ask("totals"),
		siteColours(selection),
	]);
	const remark = ({ figure: value, other, asked }: Ranking["places"][0]): Child => {
		if (metric.name === "resident" && number(asked) > 1.1 * number(value) + 65536)
			return `of ${size(number(asked))} allocated`;
		if (!number(other)) return "";
		return metric.counts
			? size(number(other))
			: counted(number(other), metric.name === "touched" ? "fault" : "block");
	};
	const inRam = metric.name === "resident" && (await selection.scope("processes").ask("ledgers")).peak;
	const when = totals.window || (inRam && (measuredApart(selection.run, inRam) || "at the peak"));
	return card(
		"ranking",
		scope,
		selection.run.is_inspection
			? ["The heap by size", hint(metric.name)]
			: [
					metric.name === "peak" && !selection.isHeap ? "Who had the peak" : metric.heading,
					when && hint(when),
				],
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
		h("div.who", {}, h("span.place", {}, name(owner.function)), h("small", {}, detail)),
		h("div.much", {}, figure(value, "bytes")),
		bar(value, total, shade),
		h("span.share", {}, share(value, total)),
	);
}

/** Shown where the heap's places alone would leave out much of the peak. A small program is mostly its code. */
async function owners(selection: Selection): Promise<Child> {
	if (!selection.run.resident || selection.at) return null;
	const scope = selection.scope("processes");
	const { peak, owners: rows } = await scope.ask("ledgers");
	const isLarge = ({ part, resident }: Owner): boolean =>
		part !== "live" && resident > Math.max((peak?.total ?? 0) / 10, (part === "files" ? 32 : 4) << 20);
	if (!peak || !rows.some(isLarge)) return null;
	return card(
		"owners",
		scope,
		["Who had the RAM", hint(selection.run.is_inspection ? "when inspected" : "at the peak")],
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

/** The garbage among what is unused in a runtime's pools, if there is much. */
function garbageRow({ run }: Selection, columns: Ledger[]): Child {
	const title = "Nothing refers to it, but it is not yet collected";
	const href = run.holders && link(choosing({ holder: "[garbage]" }));
	return (
		columns.some(({ garbage, total }) => garbage > total / 50) &&
		h(
			"tr",
			{ "data-part": "garbage" },
			h("td.wide", { title }, swatch("none"), "of which ", h(href ? "a" : "span", { href }, "garbage")),
			h("td.number.share", {}, share(columns[0]?.garbage ?? 0, columns[0]?.total ?? 0)),
			columns.map(({ garbage }) => h("td.number", {}, figure(garbage, "bytes"))),
		)
	);
}

async function ledger(selection: Selection): Promise<Child> {
	const { run, at } = selection;
	if (!run.resident || !selection.isHeap) return null;
	const { peak, end, moments } = await selection.scope("processes").ask("ledgers");
	const marked = at && Object.hasOwn(moments, at) ? moments[at] : undefined;
	const main = marked ?? peak ?? end;
	if (!main) return null;
	const isOfMoment = marked ?? (at === "end" ? end : at === "peak" && peak);
	const scope = selection.scope("processes").meeting(...(isOfMoment ? (["moment"] as const) : []));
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
	if (run.is_inspection) columns[0] = ["when inspected", main];
	else if (end && end !== main) columns.push([endTitle, end]);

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
		scope,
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
					parts.map(({ key, text, bytes, index }) => [
						h(
							"tr",
							{ "data-part": key },
							h("td.wide", {}, swatch(`part-${key}`), capital(text)),
							h("td.number.share", {}, share(bytes, main.total)),
							columns.map(([, column]) => cell(column, index)),
						),
						key === "runtime_slack" &&
							garbageRow(
								selection,
								columns.map(([, column]) => column),
							),
					]),
				),
			),
		),
		parts.some(({ key, bytes }) => key === "mappings" && bytes > main.total / 4) &&
			!run.is_inspection &&
			mappingsRemark(run),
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
	const totals = await selection.scope("all").ask("totals");
	const unseen = totals.caveats.filter(({ gravity }) => gravity !== "warning");
	return (
		unseen.length > 0 &&
		card(
			"caveats",
			selection.scope("all"),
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
		const [owned, who, held, why, unseen, unreleased] = await Promise.all([
			owners(selection),
			allocators(selection),
			mainHolders(selection),
			ledger(selection),
			caveats(selection),
			leftovers(selection),
		]);
		const isWhole = !selection.isFiltered && !selection.at;
		const outside = isWhole && [footprintCard(selection), cgroupCard(selection)];
		const left = h("div.rows", {}, outside, owned, held, who);
		// Findings take longest to work out, and nothing lies below them that they would push aside.
		firstFindings(selection).then(
			(found) => found instanceof Node && left.append(found),
			() => undefined,
		);
		return [
			h("div.columns.overview", {}, left, (why || unseen) && h("div.rows", {}, why, unseen)),
			unreleased,
		];
	},
};
