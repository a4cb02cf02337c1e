// Drives each panel, served and as a file, and holds its figures to those of `report --json`.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync, renameSync } from "node:fs";
import {
	act,
	check,
	click,
	descendTo,
	drag,
	figures,
	figuresBy,
	finish,
	open,
	owned,
	page,
	press,
	report,
	serve,
	settings,
	standalone,
	state,
	sum,
	text,
	through,
	timelinePoint,
} from "./harness.js";

const MARKUP_NAME = "</script><img src=x onerror=alert(2)>";
const { shop, baseline, sampled, sources } = settings;
const whole = report(shop);
const options = ["--source-dir", sources, "--baseline", baseline];
const served = await serve(shop, ...options);
const file = standalone("shop.html", shop, "--with-source", ...options);

const markTime = (name) => whole.marks.find((mark) => mark.name === name).time;

const PANELS = {
	async overview(address) {
		await open(address, { panel: "overview" });
		const { heap, resident } = whole;
		assert.deepEqual(await figures(".headline"), [
			resident.peak,
			heap.peak,
			heap.calls,
			heap.bytes,
			heap.unfreed,
		]);
		assert.deepEqual(await figuresBy(".ranking li", "load_catalogue"), [
			owned(whole, "load_catalogue", "resident"),
		]);
		for (const part of ["live", "kept", "files"])
			assert.deepEqual(await figures(`[data-part=${part}]`), [
				resident.at_peak[part],
				resident.at_end[part],
			]);
		for (const metric of ["peak", "calls", "temporary", "lost"]) {
			await click(`.toolbar button:text-is("${metric[0].toUpperCase()}${metric.slice(1)}")`);
			assert.deepEqual(await figures("[data-card=ranking] header"), [heap[metric]]);
			assert.equal(
				(await figures(".ranking")).reduce((a, b) => a + b),
				heap[metric],
			);
		}
	},

	async findings(address) {
		await open(address, { panel: "findings" });
		const shown = await page.locator(".findings li").allInnerTexts();
		assert.ok(shown.length > 0);
		assert.equal(shown.length, whole.findings.length);
		whole.findings.forEach(({ remedy, function: name = "" }, i) =>
			assert.ok(shown[i].includes(remedy) && shown[i].includes(name)),
		);
	},

	async timeline(address) {
		await open(address, { panel: "overview" });
		await act(async () => page.mouse.click(...(await timelinePoint(whole, markTime("<b>opened</b>")))));
		assert.equal(state("at"), "<b>opened</b>");
		assert.deepEqual(await figures("[data-card=ranking] header"), [
			report(shop, "--at", "<b>opened</b>").heap.live,
		]);
		for (const [stack, entry] of [
			["process", "shop"],
			["context", "sales"],
			["part", "data in use"],
		]) {
			await act(() =>
				page.selectOption(".timeline select", {
					label: `by ${stack.replace("part", "ledger part")}`,
				}),
			);
			assert.match(await text(".timeline .legend"), new RegExp(entry));
		}
	},

	async flame(address) {
		await open(address, { panel: "flame", metric: "peak" });
		assert.deepEqual(await descendTo("take_orders"), [through(whole, "take_orders", "peak")]);
		await press("Enter");
		assert.match(await text("[data-card=flame] .strip"), /Whole graph\s+take_orders/);
		assert.deepEqual(await descendTo("filled"), [2048 * 4000]);
		await act(() => page.goBack());
		await page.fill("[data-key=search]", "^LOAD_");
		await page.waitForSelector("[data-found] .figure");
		assert.deepEqual(await figures("[data-found]"), [through(whole, "load_catalogue", "peak")]);
		await click("button:text-is('Bottom up')");
		assert.deepEqual(await descendTo("filled"), [owned(whole, "filled", "peak")]);
		await click("button:text-is('Language')");
		assert.match(await text("[data-card=flame] .legend"), /^C\b/);
	},

	async differences(address) {
		const at = (moment) => through(report(shop, "--at", moment), "main", "live");
		await open(address, { panel: "flame", metric: "live", at: "busy" });
		await act(() => page.selectOption("[data-key='Compare with']", { label: "vs <b>opened</b>" }));
		assert.deepEqual(await descendTo("main"), [at("busy"), at("<b>opened</b>")]);
		await open(address, { panel: "flame", metric: "bytes", baseline: 1 });
		const sides = [whole, report(baseline)].map((json) => through(json, "main", "bytes"));
		assert.deepEqual(await descendTo("main"), sides);
		await click("button:text-is('Swap')");
		assert.deepEqual(await descendTo("main"), sides);
	},

	async sites(address) {
		await open(address, { panel: "sites", metric: "peak" });
		const titles = await page.locator("[data-table=sites] th").allInnerTexts();
		const expected = titles.slice(1).map((title) => owned(whole, "filled", title.toLowerCase()));
		assert.deepEqual(await figuresBy("[data-table=sites] tr", "filled"), expected);
		await page.click("th button:text-is('Temporary')");
		assert.match(await text("[data-table=sites] tbody tr"), /write_log/);
		await act(() => page.reload());
		assert.match(await text("[data-table=sites] tbody tr"), /write_log/);
	},

	async callers(address) {
		await open(address, { panel: "calls", metric: "calls" });
		await click("[data-table=functions] a:text-is('filled')");
		assert.deepEqual(await figures(".chosen"), [
			through(whole, "filled", "calls"),
			owned(whole, "filled", "calls"),
		]);
		assert.deepEqual(await figures("[data-side=caller]"), [2048, 10, 1]);
		await click("[data-side=caller] a:text-is('sort_shelf')");
		assert.deepEqual(await figures(".chosen"), [through(whole, "sort_shelf", "calls"), 0]);
	},

	async graph(address) {
		await open(address, { panel: "graph", metric: "peak" });
		const node = page.locator(".graph a", { hasText: "take_orders" });
		assert.equal(Number(await node.getAttribute("data-value")), through(whole, "take_orders", "peak"));
		assert.equal(await page.locator(".graph a", { hasText: "__libc_start_call_main" }).count(), 0);
		await act(() => node.click());
		assert.match(await text(".chosen"), /take_orders/);
	},

	async source(address) {
		await open(address, { panel: "sites", metric: "peak" });
		await click("tr:has-text('load_catalogue') a.where");
		const peak = owned(whole, "load_catalogue", "peak");
		assert.deepEqual(await figures(".listing [aria-selected=true]"), [peak, peak]);
		const line = readFileSync(`${sources}/shop.c`, "utf8").split("\n")[state("line") - 1];
		assert.equal(await page.textContent(".listing [aria-selected=true] .code"), line);
		assert.deepEqual(await figuresBy(".listing tr", "take_orders();"), [
			through(whole, "take_orders", "peak"),
		]);
	},

	async leaks(address) {
		await open(address, { panel: "leaks" });
		const classes = ["definite", "indirect", "possible", "reachable"];
		assert.deepEqual(
			await figures(".panel .tiles"),
			classes.map((name) => whole.leaks[name].bytes),
		);
		assert.deepEqual(await figuresBy(".ranking li", "lose_parcels"), [
			owned(whole, "lose_parcels", "lost"),
		]);
		const [{ name, bytes, blocks }] = whole.leaks.holders;
		assert.deepEqual(await figuresBy("[data-table=holders] tr", name), [bytes, blocks]);
		await act(() => page.selectOption("[data-key=Resource]", "fd"));
		assert.deepEqual(await figures(".ranking"), [report(shop, "--resource", "fd").heap.unfreed]);
		assert.match(await text("[data-table=leftovers]"), /\/dev\/null/);
	},

	async shapes(address) {
		await open(address, { panel: "shapes" });
		for (const name of ["sizes", "lifetimes"]) {
			const shown = (await figures(`[data-card=${name}]`)).filter(Boolean);
			assert.deepEqual(
				shown,
				whole.blocks[name].map(({ calls }) => calls),
			);
		}
		await click("[data-table=shaped] a:text-is('filled')");
		await click("[data-card=sizes] button:text-is('Bytes')");
		assert.equal(
			(await figures(".heat-map")).reduce((a, b) => a + b),
			owned(whole, "filled", "bytes"),
		);
	},

	async growth(address) {
		await open(address, { panel: "growth" });
		const { calls, moved, copied } = whole.blocks.realloc;
		assert.deepEqual(await figuresBy("[data-table=growth] tr", "write_log"), [
			calls,
			1,
			16,
			moved,
			copied,
		]);
	},

	async pages(address) {
		await open(address, { panel: "pages" });
		const [{ used, kept }] = whole.resident.at_end.heaps;
		assert.deepEqual(await figuresBy(".heap .strip", "main heap"), [used, kept]);
		assert.deepEqual(await figuresBy(".ranking li", "take_orders"), [
			owned(whole, "take_orders", "pinned"),
		]);
		await page
			.locator(".page-map")
			.first()
			.click({ position: { x: 200, y: 50 } });
		assert.match(await text(".page-detail"), /3\.9 KiB.*freed memory just below it, from\s+take_orders/s);
	},

	async members(address) {
		const totals = ({ heap }) => [
			heap.resident,
			heap.at_peak,
			heap.peak,
			heap.calls,
			heap.bytes,
			heap.unfreed,
		];
		await open(address, { panel: "processes" });
		const inRam = (pid) => whole.resident.processes.find((row) => row.pid === pid)?.peak ?? 0;
		assert.deepEqual(
			await figures("[data-table=processes]"),
			whole.processes.flatMap((row) => [inRam(row.pid), ...totals(row)]),
		);
		await click("nav a:has-text('Threads')");
		const clerk = ({ name }) => name === "<i>clerk</i>";
		assert.deepEqual(
			await figuresBy("[data-table=threads] tr", "<i>clerk</i>"),
			totals(whole.threads.find(clerk)),
		);
		await click("[data-table=stacks] a:has-text('clerk')");
		const { frames, bytes } = whole.stacks
			.find(clerk)
			.functions.find((row) => row.function === "sort_shelf");
		assert.deepEqual(await figuresBy("[data-table=deepest] tr", "sort_shelf"), [frames, bytes]);
		await click("nav a:has-text('Contexts')");
		assert.equal((await figuresBy("[data-table=contexts] tr", "sales"))[2], whole.contexts[0].heap.calls);
		await click("nav a:has-text('Globals')");
		const [variable] = whole.globals[0].variables;
		assert.deepEqual(await figuresBy("[data-table=variables] tr", "price_list"), [
			variable.bytes,
			variable.resident,
		]);
	},

	async markup(address) {
		for (const panel of ["overview", "sites", "calls", "graph"]) {
			await open(address, { panel, metric: "peak" });
			assert.ok((await page.textContent(".panel")).includes(MARKUP_NAME), panel);
		}
		await open(address, { panel: "source", metric: "peak" });
		await click(".files a:has-text('<img src=x onerror=alert(1)>.c')");
		assert.ok((await text(".listing")).includes(MARKUP_NAME));
		assert.equal(await page.locator("img").count(), 0);
	},
};

for (const [delivery, address] of Object.entries({ served, file }))
	for (const [name, drive] of Object.entries(PANELS))
		await check(`${name}, ${delivery}`, () => drive(address));

await check("a file's timeline snaps to what it carries", async () => {
	await open(file, { panel: "overview" });
	await act(async () =>
		page.mouse.click(...(await timelinePoint(whole, (markTime("<b>opened</b>") + markTime("busy")) / 2))),
	);
	assert.deepEqual(await figures("[data-card=ranking] header"), [
		report(shop, "--at", state("at")).heap.live,
	]);
	await open(file, { from: "start", to: "busy" });
	assert.match(await text("[role=alert]"), /does not carry/);
});

await check("a drag chooses a window for the other panels", async () => {
	await open(served, { metric: "calls" });
	await drag(whole, markTime("<b>opened</b>"), markTime("busy"));
	const window = report(shop, "--from", state("from"), "--to", state("to"));
	assert.equal(window.heap.calls, 2048 + 32);
	assert.deepEqual(await figures("[data-card=ranking] header"), [window.heap.calls]);
	await press("3");
	assert.deepEqual(await descendTo("main"), [window.heap.calls]);
});

await check("filters narrow every figure, and a bad one is explained", async () => {
	await open(served, { metric: "calls" });
	await page.fill("[data-key=filter]", "-take_");
	await press("Enter");
	assert.deepEqual(await figures("[data-card=ranking] header"), [
		report(shop, "--ignore", "take_").heap.calls,
	]);
	await open(served, { panel: "overview", focus: "(" });
	assert.match(await text("[role=alert]"), /not a regular expression/);
	await click("[role=alert] a");
	assert.deepEqual(await figures("[data-tile=peak]"), [whole.heap.peak]);
});

await check("keys step through metrics and moments, and change the theme", async () => {
	await open(served, { metric: "live", at: "end" });
	await press("[");
	assert.deepEqual(await figures("[data-card=ranking] header"), [
		report(shop, "--at", state("at")).heap.live,
	]);
	await press("m");
	assert.equal(state("metric"), "unfreed");
	await press("t");
	assert.equal(await page.getAttribute("html", "data-theme"), "dark");
});

await check("estimates are marked, and the command line chooses the start", async () => {
	const address = await serve(sampled, "--metric", "BYTES", "--focus", "take_orders");
	await act(() => page.goto(address));
	assert.match(await text("[data-card=ranking] header .figure"), /^~.* ±\d+%$/);
	assert.deepEqual(await figures("[data-card=ranking] header"), [
		report(sampled, "--focus", "take_orders").heap.bytes,
	]);
});

await check("a Massif file shows no figure about blocks", async () => {
	await open(await serve("massif.out"));
	assert.equal((await figures(".headline"))[0], whole.heap.peak);
	assert.doesNotMatch((await text(".headline")) + (await text(".ranking")), /block|average|Allocations/);
});

await check("memory outside the heap leads to its mappings", async () => {
	await open(await serve("mapper.tally"));
	assert.match(await text("[data-card=owners] li"), /main.*mapped it/s);
	await click("a:text-is('See who mapped it')");
	assert.deepEqual(await figuresBy("[data-card=ranking] li", "main"), [2 ** 25]);
});

await check("RAM outside the processes is shown with its maker", async () => {
	await open(await serve("memfd.tally"));
	assert.match(
		await text("[data-card=footprint] li"),
		/memfd cache.*made by.*ram_files.*(39\.\d|40\.0) MiB/s,
	);
});

await check("ranks are listed and can be chosen", async () => {
	await open(await serve("ranked.tally"), { panel: "ranks" });
	assert.match(await text("[data-table=ranks] tbody"), /rank 0\s+node0.*rank 1\s+node1/s);
	await click("a:text-is('rank 1')");
	assert.deepEqual(await figures("[data-tile=bytes]"), [
		sum(report("ranked.tally", "--rank", "1").sites, "bytes"),
	]);
});

await check("a profile with no allocation says so in every panel", async () => {
	await open(await serve("empty.tally"));
	for (const key of ["2", "3", "4", "5", "6", "7", "1"]) {
		await press(key);
		assert.match(await text(".panel .empty"), /Nothing/);
	}
});

await check("the page follows a file that is replaced", async () => {
	await open(await serve("changing.tally"));
	copyFileSync(shop, "next.tally");
	await act(() => renameSync("next.tally", "changing.tally"));
	assert.deepEqual(await figures("[data-tile=peak]"), [whole.heap.peak]);
});

await finish();
