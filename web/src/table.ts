// A table that sorts by any column, and keeps its order in the address.
import type { Figure } from "./answers";
import { type Attributes, type Child, fill, h } from "./dom";
import { type Unit, count, number } from "./format";
import type { Scope } from "./scope";
import { get, note, positions } from "./state";
import { bar, figure, scopeNote } from "./widgets";

export interface Column<Row> {
	title: string;
	help?: string;
	/** For a column that follows less of the selection than its card does. */
	scope?: Scope;
	cell: (row: Row) => Child;
	/** Numbers sort largest first, and text from A. */
	order?: (row: Row) => number | string;
	/** A class of its cells. */
	kind?: "number" | "wide" | "chart";
}

export interface TableOptions<Row> {
	/** The title of the column to sort by at first. Without one, rows keep their order. */
	sort?: string;
	dress?: (row: Row) => Attributes;
}

const ROWS_AT_ONCE = 40;

export function figures<Row>(title: string, unit: Unit, of: (row: Row) => Figure): Column<Row> {
	return { title, kind: "number", cell: (row) => figure(of(row), unit), order: (row) => number(of(row)) };
}

/** Figures, each with a bar for its share of `whole`. */
export function shares<Row>(title: string, unit: Unit, whole: Figure, of: (row: Row) => Figure): Column<Row> {
	const cell = (row: Row): Child => h("span.metered", {}, figure(of(row), unit), bar(of(row), whole));
	return { ...figures(title, unit, of), cell };
}

export function words<Row>(title: string, of: (row: Row) => string): Column<Row> {
	return { title, cell: of, order: of };
}

function sorted<Row>(rows: Row[], order: Column<Row>["order"], reverse: boolean): Row[] {
	if (!order) return rows;
	const result = [...rows].sort((first, second) => {
		const [a, b] = [order(first), order(second)];
		return typeof a === "number" && typeof b === "number" ? b - a : String(a).localeCompare(String(b));
	});
	return reverse ? result.reverse() : result;
}

export function table<Row>(
	id: string,
	columns: Column<Row>[],
	rows: Row[],
	options: TableOptions<Row> = {},
): HTMLElement {
	const holder = h("div.table", { "data-table": id });
	const setting = `sort-${id}`;

	function draw(): void {
		const limit = positions.get(`rows ${id}`) ?? ROWS_AT_ONCE;
		const known = columns.some(({ title }) => title === get(setting)?.replace(/^-/, ""));
		const wanted = (known ? get(setting) : options.sort) ?? "";
		const reverse = wanted.startsWith("-");
		const by = columns.find(({ title }) => title === wanted.replace(/^-/, ""));
		const heading = (column: Column<Row>, index: number): HTMLElement => {
			const resort = (): void => {
				note({ [setting]: column === by && !reverse ? `-${column.title}` : column.title });
				draw();
				holder.querySelectorAll("th")[index]?.querySelector("button")?.focus();
			};
			const descending = (column.kind === "number") !== reverse;
			return h(
				`th.${column.kind ?? ""}`,
				{
					title: column.help,
					"aria-sort": column !== by ? "none" : descending ? "descending" : "ascending",
				},
				column.order ? h("button", { onclick: resort }, column.title) : column.title,
				column.scope && scopeNote(column.scope.meeting("metric")),
			);
		};
		const line = (row: Row): HTMLElement =>
			h(
				"tr",
				options.dress?.(row),
				columns.map(({ kind, cell }) => h(`td.${kind ?? ""}`, {}, cell(row))),
			);
		const more = (): void => {
			positions.set(`rows ${id}`, 5 * limit);
			draw();
		};
		fill(
			holder,
			h(
				"table",
				{},
				h("thead", {}, h("tr", {}, columns.map(heading))),
				h("tbody", {}, sorted(rows, by?.order, reverse).slice(0, limit).map(line)),
			),
			rows.length > limit && h("button.more", { onclick: more }, `Show more of ${count(rows.length)}`),
		);
	}
	draw();
	return holder;
}
