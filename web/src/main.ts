// The frame of the page, and the loop that draws it anew whenever the address changes.
import "uplot/dist/uPlot.min.css";
import "./styles/theme.css";
import "./styles/frame.css";
import "./styles/widgets.css";
import "./styles/panels.css";
import "./styles/holders.css";

import type { Run } from "./answers";
import { ask, hasChanged, offline } from "./ask";
import { type Child, fill, h, svg } from "./dom";
import { counted, duration, size } from "./format";
import { onKey, showHelp } from "./keys";
import { PANELS } from "./panels";
import { headline } from "./panels/headline";
import { overview } from "./panels/overview";
import { Selection, begin, get, link } from "./state";
import { startTheme, toggleTheme } from "./theme";
import { timeline } from "./timeline";
import { toolbar } from "./toolbar";
import { type Panel, failure, fitNames, hideTip, icon } from "./widgets";

const POLL_MS = 1500;
const FAILED_POLLS_TO_TELL = 3;

const parts = {
	nav: h("nav", { "aria-label": "Panels" }),
	header: h("header.run"),
	headline: h("div.headline.tiles"),
	timeline: h("div.timeline"),
	toolbar: h("div.toolbar"),
	warnings: h("div.warnings"),
	panel: h("div.panel"),
};

let run: Run;
let failedPolls = 0;
/** A new drawing would end a drag. */
let isPointerDown = false;
let latest = 0;
/** The address has changed since the last drawing was finished. */
let isNavigating = false;

function offered(selection: Selection): Panel[] {
	return PANELS.filter((panel) => panel.offered?.(selection) ?? true);
}

function navigation(panels: Panel[], current: Panel): Child {
	const logo = svg(
		"svg",
		{ viewBox: "0 0 16 16", "aria-hidden": true },
		svg("path", { d: "M1 9h4v6H1zm5-8h4v14H6zm5 5h4v9h-4z" }),
	);
	const entry = (panel: Panel, index: number): Child => [
		panel.group !== (panels[index - 1]?.group ?? "") && h("h2", {}, panel.group),
		h(
			"a",
			{
				href: `#panel=${panel.id}`,
				"data-key": panel.id,
				"aria-current": panel === current && "page",
				// The rest of the address may change without a new drawing, so it is added at the last moment.
				onpointerdown: relink(panel),
				onfocus: relink(panel),
			},
			icon(panel.icon),
			h("span", {}, panel.title),
		),
	];
	return [
		h("div.brand", {}, logo, h("span", {}, "heaptally")),
		panels.map(entry),
		h(
			"footer",
			{},
			h(
				"button.plain",
				{ onclick: toggleTheme, title: "Light or dark (t)", "data-key": "theme" },
				icon("M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h5M8 8h6M8 11h5"),
				h("span", {}, "Theme"),
			),
			h(
				"button.plain",
				{ onclick: showHelp, title: "Keys (?)" },
				icon("M1.5 4h13v8h-13zM4 6.5h.5M7.75 6.5h.5M11.5 6.5h.5M5 9.5h6"),
				h("span", {}, "Keys"),
			),
		),
	];
}

function relink(panel: Panel): (event: Event) => void {
	return ({ currentTarget }) =>
		(currentTarget as HTMLElement).setAttribute("href", link({ panel: panel.id, search: undefined }));
}

function header(): Child {
	const started = run.started ? new Date(run.started * 1000).toLocaleString() : "";
	return [
		h("code", { title: run.command }, run.command),
		run.exit !== null && h(run.exit ? "span.badge.bad" : "span.badge", {}, `exit ${run.exit}`),
		!run.complete && h("span.badge.warn", {}, run.exit === null ? "running or cut off" : "incomplete"),
		run.sample_bytes > 0 && h("span.badge.warn", {}, `sampled every ${size(run.sample_bytes)}`),
		failedPolls >= FAILED_POLLS_TO_TELL && h("span.badge.bad", {}, "the server does not answer"),
		h(
			"span.facts",
			{ title: [run.host, started].filter(Boolean).join(", ") },
			[
				run.is_inspection ? "inspected" : run.seconds && duration(run.seconds),
				counted(run.processes.length, "process", "processes"),
				run.baseline ? `${run.file}, with the baseline ${run.baseline}` : run.file,
			]
				.filter(Boolean)
				.join("  ·  "),
		),
	];
}

/** The overview lists every caveat. Those that cast doubt on the figures go with every panel. */
async function warnings(selection: Selection): Promise<Child> {
	const { caveats } = await selection.scope("all").ask("totals");
	return caveats.filter(({ gravity }) => gravity === "warning").map(({ text }) => h("p", {}, text));
}

/** Runs `replace`, and gives the focus and the caret back to the control that takes the place of the focused one. */
function keepingFocus(replace: () => void): void {
	const before = document.activeElement as HTMLElement | null;
	const caret =
		before instanceof HTMLInputElement && ([before.selectionStart, before.selectionEnd] as const);
	const typed = caret && before.value;
	replace();
	const key = before?.dataset.key;
	if (!key || document.activeElement !== document.body) return;
	const after = document.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`);
	after?.focus({ preventScroll: true });
	if (!caret || !(after instanceof HTMLInputElement)) return;
	if (typed !== false && after.value !== typed && !isNavigating) {
		after.value = typed;
		after.dispatchEvent(new Event("input"));
	}
	after.setSelectionRange(...caret);
}

async function render(): Promise<void> {
	const turn = ++latest;
	const selection = new Selection(run);
	const panels = offered(selection);
	const panel = panels.find(({ id }) => id === get("panel")) ?? overview;
	document.body.setAttribute("aria-busy", "true");
	document.title = `${panel.title} · ${run.file} · heaptally`;
	keepingFocus(() => {
		fill(parts.nav, navigation(panels, panel));
		fill(parts.header, header());
		fill(parts.toolbar, toolbar(selection));
	});

	const [body, top, chart, warningLines] = await Promise.all([
		panel.render(selection).catch(failure),
		panel === overview && headline(selection).catch(() => null),
		selection.hasTimeline && timeline(selection).catch(() => null),
		warnings(selection).catch(() => null),
	]);
	if (turn !== latest) return;
	dispatchEvent(new Event("rendering"));
	hideTip();
	if (document.body.dataset.panel !== panel.id) scrollTo(0, 0);
	document.body.dataset.panel = panel.id;
	// Until its canvases are drawn the panel is shorter, which would scroll the page.
	parts.panel.style.minHeight = `${parts.panel.offsetHeight}px`;
	keepingFocus(() => {
		fill(parts.headline, top);
		fill(parts.timeline, chart);
		fill(parts.warnings, warningLines);
		fill(parts.panel, body);
	});
	isNavigating = false;
	// Canvases are drawn once they have a size, which is in the next frame.
	requestAnimationFrame(() =>
		setTimeout(() => {
			parts.panel.style.minHeight = "";
			if (turn === latest) document.body.setAttribute("aria-busy", "false");
		}),
	);
}

/** A tunnel may drop and come back, so it never gives up. */
async function follow(): Promise<void> {
	const failedBefore = failedPolls;
	try {
		if (!document.hidden && !isPointerDown) {
			if (await hasChanged()) {
				run = await ask("run");
				await render();
			}
			failedPolls = 0;
		}
	} catch {
		failedPolls++;
	}
	if (failedPolls !== failedBefore) fill(parts.header, header());
	setTimeout(follow, POLL_MS);
}

async function start(): Promise<void> {
	startTheme();
	const { nav, ...main } = parts;
	document.body.append(nav, h("main", {}, Object.values(main)));
	await (offline ? ask("labels") : hasChanged());
	run = await ask("run");
	begin(run);
	addEventListener("hashchange", () => {
		isNavigating = true;
		return render();
	});
	addEventListener("resize", fitNames);
	new MutationObserver(fitNames).observe(parts.panel, { childList: true, subtree: true });
	for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"] as const)
		addEventListener(type, ({ buttons }) => (isPointerDown = buttons > 0));
	addEventListener("themechange", render);
	addEventListener("keydown", (event) => {
		const selection = new Selection(run);
		onKey(event, selection, offered(selection));
	});
	await render();
	if (!offline) setTimeout(follow, POLL_MS);
}

start().catch((error: unknown) => fill(parts.panel, failure(error)));
