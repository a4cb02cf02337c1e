// The overview's cards for RAM that counts against a job although it is in no process's size.
import type { RamFile } from "../answers";
import { type Child, h } from "../dom";
import { fit, share, size, time } from "../format";
import type { Selection } from "../state";
import { bar, card, figure, footnote, hint, swatch } from "../widgets";

const KINDS = { tmpfs: "", memfd: "memfd ", sysv: "System V segment ", anonymous: "Shared memory" };
const CGROUP_PARTS = [
	["processes", "These processes"],
	["heaptally", "heaptally itself"],
	["other_processes", "Other processes"],
	["tmpfs", "tmpfs files and shared memory"],
	["page_cache", "Page cache, which can be dropped"],
	["kernel", "The kernel’s own memory"],
] as const;

function row(name: string, detail: string, bytes: number, total: number): HTMLElement {
	return h(
		"li",
		{},
		swatch("part-shared"),
		h("div.who", {}, h("span.place", {}, fit(name, 48)), h("small", {}, detail)),
		h("div.much", {}, figure(bytes, "bytes")),
		bar(bytes, total, "part-shared"),
		h("span.share", {}, share(bytes, total)),
	);
}

function maker(file: RamFile): string {
	return `made by ${fit(file.function ?? file.command.replace(/^\S*\//, ""), 40)} (${file.pid})`;
}

export function footprintCard(selection: Selection): Child {
	const { run } = selection;
	const { resident } = run;
	const total = resident?.footprint;
	if (!resident || !total) return null;
	const untraced = resident.footprint_untraced ?? 0;
	if (total <= resident.peak + Math.max(resident.peak / 20, 4 << 20) && !untraced) return null;
	return card(
		"footprint",
		selection.scope("none"),
		["With the RAM held outside the processes", hint(`at ${time(run, resident.footprint_time ?? 0)}`)],
		figure(total, "bytes"),
		h(
			"ol.ranking",
			{},
			resident.ram_files
				.filter((file) => file.unmapped > total / 100)
				.map((file) => row(KINDS[file.kind] + file.name, maker(file), file.unmapped, total)),
		),
		footnote(
			"Shared memory and files that live in RAM count against a memory limit, even if no process has them mapped in.",
			untraced > 0 && ` Up to ${size(untraced)} more may be the job’s too, which could not be seen.`,
		),
	);
}

export function cgroupCard(selection: Selection): Child {
	const { run } = selection;
	const cgroup = run.resident?.cgroup;
	const limit = run.resident?.limit;
	if (!cgroup || !limit) return null;
	return card(
		"cgroup",
		selection.scope("none"),
		[`What used the cgroup’s limit of ${size(limit)}`, hint(`at ${time(run, cgroup.time ?? 0)}`)],
		figure(cgroup.total ?? 0, "bytes"),
		h(
			"ol.ranking",
			{},
			CGROUP_PARTS.filter(([key]) => cgroup[key]).map(([key, text]) =>
				row(text, "", cgroup[key] ?? 0, limit),
			),
		),
	);
}
