// What happens where two choices meet: comparing, selecting, following a file, and runs that were killed.
import assert from "node:assert/strict";
import { copyFileSync, renameSync } from "node:fs";
import {
	act,
	check,
	click,
	descendTo,
	drag,
	figures,
	figuresBy,
	finish,
	heaptally,
	open,
	page,
	press,
	report,
	serve,
	settings,
	standalone,
	state,
	text,
} from "./harness.js";

const MIB = 2 ** 20;
const RANKING = "[data-card=ranking] header";
const run = report("new/phases.tally");
const phases = await serve(
	"new/phases.tally",
	"--baseline",
	"old/phases.tally",
	"--source-dir",
	settings.sources,
);
const [begun, passed] = ["begun", "passed"].map((name) => run.marks.find((mark) => mark.name === name).time);
const child = String(run.processes[1].pid);
const killed = await serve("killed.tally");

function choose(menu, label) {
	return act(() => page.selectOption(`[data-key='${menu}']`, { label }));
}

async function filter(words) {
	await page.fill("[data-key=filter]", words);
	await press("Enter");
}

await check("a baseline opens on what changed, whatever lines have moved", async () => {
	await open(await serve("new/script.tally", "--baseline", "old/script.tally"));
	const diff = JSON.parse(heaptally("diff", "old/script.tally", "new/script.tally", "--json"));
	assert.match(await text("[data-card=changes] .strip"), /old\/script.tally.*new\/script.tally/s);
	const [before, after] = await figures("[data-card=changes] > .strip");
	assert.deepEqual([before, after], [diff.totals.peak.old, diff.totals.peak.new]);
	assert.equal((await figuresBy("[data-table=changes] tbody tr", "grows"))[2], 2 * MIB);
	const [newer, older] = await descendTo("steady");
	assert.ok(newer >= 20 * MIB && newer === older);
});

/** The colours of the frames that main calls, from the widest on, as red, green and blue. */
async function frameColours(profile) {
	await open(await serve(profile, "--baseline", "old/sizes.tally"));
	await descendTo("large");
	const colours = {};
	for (let i = 0; i < 4; i++) {
		colours[await text(".tip-title")] = await page.locator(".flame").evaluate((flame) => {
			const { offsetLeft, offsetTop, offsetWidth } = flame.querySelector(".outline");
			const pen = flame.querySelector("canvas").getContext("2d");
			const [x, y] = [offsetLeft + offsetWidth / 2, offsetTop + 2].map(
				(at) => at * globalThis.devicePixelRatio,
			);
			const copy = new globalThis.OffscreenCanvas(1, 1).getContext("2d");
			copy.drawImage(pen.canvas, -Math.round(x), -Math.round(y));
			return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
		});
		await page.keyboard.press("ArrowRight");
	}
	return colours;
}

await check("a frame's colour follows the bytes of its change, and not its ratio", async () => {
	const redness = ([red, , blue]) => red - blue;
	const { large, steady, shrinking, small } = await frameColours("new/sizes.tally");
	const order = [large, small, steady, shrinking].map(redness);
	assert.ok(
		order.every((value, i) => !i || value < order[i - 1] - 20),
		String(order),
	);
	assert.ok(redness((await frameColours("same.tally")).large) < redness(small) / 2);
});

await check("a file says how many of the moments it leaves out", async () => {
	const [address, file] = [await serve("steps.tally"), standalone("steps.html", "steps.tally")];
	for (const [panel, menu] of [
		["leaks", "Scanned"],
		["pages", "Measured"],
	]) {
		const options = page.locator(`[data-key=${menu}] option`);
		await open(address, { panel });
		const all = await options.count();
		assert.doesNotMatch(await text(".panel"), /This file carries/);
		await open(file, { panel });
		assert.ok(
			(await text(".panel")).includes(`carries ${await options.count()} of the ${all} moments`),
			panel,
		);
	}
});

await check("a baseline is matched by program and by mark", async () => {
	await open(phases, { panel: "processes", baseline: 1 });
	await click(`tr:has-text('${child}') a.name`);
	await press("3");
	assert.deepEqual(await figures("[data-card=changes] > .strip"), [MIB, MIB]);
	const late = `${run.selection.to.time - 0.02}s`;
	await open(await serve("new/phases.tally", "--baseline", settings.shop), {
		panel: "flame",
		baseline: 1,
		at: late,
	});
	assert.match(await text("[data-card=changes]"), /a time is matched by/);
	await open(phases, { panel: "flame", baseline: 1, from: "begun", to: "passed", metric: "bytes" });
	assert.deepEqual(await figures("[data-card=changes] > .strip"), [2 * MIB, 2 * MIB]);
});

await check("a comparison follows a window, and one that fails can be turned off", async () => {
	await open(phases, { panel: "flame", metric: "live", at: "begun", against: "end" });
	await drag(run, passed, run.selection.to.time);
	assert.ok(Math.abs((await figures("[data-card=changes] header"))[0] - 9 * MIB) < 100);
	await open(phases, { panel: "flame", metric: "live", at: "end", against: "lunch" });
	assert.match(await text("[role=alert]"), /no moment 'lunch'/);
	await choose("Compare with", "No comparison");
	assert.equal(await page.locator("[role=alert]").count(), 0);
});

await check("a phase and a process are shown at their own peaks", async () => {
	await open(phases, { panel: "overview" });
	await drag(run, begun + 0.015, passed - 0.015);
	assert.deepEqual(await figuresBy(".ranking li", "passing_phase"), [2 * MIB]);
	await open(phases, { metric: "own_peak", from: "begun", to: "passed" });
	assert.match(await text(RANKING), /at the heap's peak between begun and passed/);
	await open(phases, { panel: "processes" });
	await click(`tr:has-text('${child}') a.name`);
	assert.deepEqual(await figures(RANKING), [MIB]);
	assert.deepEqual(await figures("[data-tile=resident]"), [
		run.resident.processes.find(({ pid }) => `${pid}` === child).peak,
	]);
	await open(phases, { metric: "peak", with: "passing_phase" });
	await click(".empty a:has-text('own peak')");
	assert.deepEqual(await figures(RANKING), [2 * MIB]);
});

await check("a new metric keeps the window, and ends a sorting by hand", async () => {
	await open(phases, { panel: "sites", metric: "calls", from: "passed" });
	await page.click("th button:text-is('Site')");
	await click(".toolbar button:text-is('Bytes')");
	assert.equal(state("from"), "passed");
	assert.equal(await text("th[aria-sort=descending]"), "Bytes");
});

await check("members have the chosen metric at the chosen moment", async () => {
	await open(await serve(settings.shop), { panel: "contexts", metric: "live", at: "closed" });
	const { live } = report(settings.shop, "--at", "closed", "--context", "sales").heap;
	assert.equal((await figuresBy("[data-table=contexts] tr", "sales"))[0], live);
	await open(await serve("paired.tally"), { panel: "ranks", metric: "bytes" });
	assert.equal(await page.locator("[data-table=ranks] tbody tr").count(), 1);
	assert.equal((await figures("[data-table=ranks]"))[0], run.heap.bytes);
});

await check("functions of one name stay apart", async () => {
	await open(phases, { panel: "graph", metric: "peak" });
	assert.equal(await page.locator(".graph a", { hasText: /helper \w+\.c/ }).count(), 2);
	await click("nav a:has-text('Callers')");
	await click("[data-table=functions] tr:has-text('other.c') a:text-is('helper')");
	assert.deepEqual(await figures(".chosen"), [3 * MIB, 3 * MIB]);
	await click(".chosen a:text-is('Focus')");
	await press("1");
	assert.deepEqual(await figures(RANKING), [3 * MIB]);
	await open(phases, { panel: "flame", metric: "peak", with: "other_helper" });
	await descendTo("helper");
	await press("Enter");
	await click("a:text-is('Focus on it')");
	assert.match(await text(".chip:has-text('under')"), /helper in other\.c/);
});

await check("each filter narrows, by function or file, in any case", async () => {
	await open(phases, { metric: "bytes" });
	await filter("HELPER");
	assert.deepEqual(await figures(RANKING), [9 * MIB]);
	await filter("other.c");
	assert.deepEqual(await figures(RANKING), [3 * MIB]);
	await open(phases, { metric: "bytes" });
	await filter("operator[]");
	assert.deepEqual(await figures(RANKING), [24]);
});

await check("search finds a frame that is too small to draw, and goes to it", async () => {
	await open(phases, { panel: "flame", metric: "bytes" });
	await page.fill("[data-key=search]", "operator[]");
	await page.waitForSelector("[data-found] .figure");
	assert.deepEqual(await figures("[data-found]"), [24]);
	await press("Enter");
	assert.match(await text("[data-card=flame] .strip"), /Whole graph\s+operator\[\]/);
});

await check("a function's link leads to its own lines", async () => {
	await open(phases, { panel: "calls", metric: "bytes" });
	await click("[data-table=functions] tr:has-text('passing_phase') a.where");
	assert.match(await text(".listing [aria-selected=true] .code"), /memset\(malloc\(size\)/);
});

await check("a killed run has leaks and pinned memory at its snapshots", async () => {
	const file = standalone("killed.html", "killed.tally");
	const lostAt = (at) => report("killed.tally", "--at", at).leaks.definite.bytes;
	for (const address of [killed, file]) {
		await open(address, { panel: "leaks" });
		assert.deepEqual(await figures("[data-tile=definite]"), [lostAt("step#10")]);
		await choose("Scanned", "at step#3");
		assert.deepEqual(await figures("[data-tile=definite]"), [lostAt("step#3")]);
		await click("nav a:has-text('Heap pages')");
		await choose("Measured", "at step#10");
		assert.match(await text("[data-card=pinned] li"), /pin_pages/);
	}
});

await check("links out of Leaks show what was lost", async () => {
	await open(killed, { panel: "leaks", metric: "live", at: "step#3" });
	const lost = await figuresBy(".ranking li", "lose");
	await click(".ranking a:text-is('lose')");
	assert.deepEqual([state("metric"), (await figures(".chosen"))[0]], ["lost", ...lost]);
	await open(killed, { panel: "leaks" });
	assert.match(await text("[data-table=holders] tr:has-text('pins') a.where"), /phases\.c:\d+/);
});

await check("a run without the heap opens on what it tracked", async () => {
	await open(await serve("files.tally"));
	assert.equal(state("resource"), "fd");
	assert.match(await text("[data-table=leftovers] tr:has-text('/dev/null') a.where"), /shop\.c:\d+/);
	await click("nav a:has-text('Findings')");
	assert.doesNotMatch(await text(".panel"), /Nothing stands out/);
	await open(await serve("mapper.tally"), { panel: "leaks", resource: "mapping" });
	assert.deepEqual(await figuresBy(".ranking li", "main"), [2 ** 25]);
});

await check("at 1280 px names are whole, and buttons can be read", async () => {
	await page.setViewportSize({ width: 1280, height: 800 });
	const address = await serve("new/script.tally");
	for (const panel of ["overview", "sites", "shapes", "calls", "globals"]) {
		await open(address, { panel, with: "a_function" });
		const cut = await page
			.locator(".place > *")
			.evaluateAll((parts) =>
				parts
					.filter((part) => part.scrollWidth > part.clientWidth || part.textContent.includes("…"))
					.map((part) => part.textContent),
			);
		assert.deepEqual(cut, [], panel);
	}
	for (let theme = 0; theme < 2; theme++) {
		const colours = await page
			.locator(".toolbar [aria-pressed=false]")
			.first()
			.evaluate((button) => [
				globalThis.getComputedStyle(button).color,
				globalThis.getComputedStyle(button.parentElement).backgroundColor,
			]);
		const linear = (channel) => ((channel / 255 + 0.055) / 1.055) ** 2.4;
		const [darker, lighter] = colours
			.map((colour) => colour.match(/\d+/g).map(linear))
			.map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
			.sort((a, b) => a - b);
		assert.ok(lighter / darker >= 4.5, `${lighter / darker}`);
		await press("t");
	}
});

copyFileSync("killed.tally", "saved.tally");
const saved = await serve("saved.tally", "--source-dir", settings.sources);
const save = (profile) =>
	act(() => {
		copyFileSync(profile, "next.tally");
		renameSync("next.tally", "saved.tally");
	});

await check("a save keeps what is typed, scrolled and chosen", async () => {
	await open(saved, { panel: "pages" });
	await page
		.locator(".page-map")
		.first()
		.click({ position: { x: 50, y: 5 } });
	const detail = await text(".page-detail");
	await page.fill("[data-key=filter]", "half typ");
	await save("killed.tally");
	await page.keyboard.type("ed");
	assert.equal(await page.inputValue("[data-key=filter]"), "half typed");
	assert.equal(await text(".page-detail"), detail);

	await open(saved, { panel: "source" });
	await page.locator(".listing").evaluate((listing) => (listing.scrollTop = 7));
	await save("killed.tally");
	assert.equal(await page.locator(".listing").evaluate((listing) => listing.scrollTop), 7);

	await open(saved, { panel: "calls", metric: "calls" });
	await save("new/script.tally");
	await page.click("button.more");
	const rows = await page.locator("[data-table=functions] tr").count();
	await save("new/script.tally");
	assert.equal(await page.locator("[data-table=functions] tr").count(), rows);
});

await check("following outlasts polls that fail", async () => {
	await open(saved, { panel: "overview" });
	await page.evaluate(() => {
		globalThis.realFetch = globalThis.fetch;
		globalThis.fetch = () => Promise.reject(new Error("no network"));
	});
	await page.waitForSelector(".badge:text('does not answer')");
	await page.evaluate(() => void (globalThis.fetch = globalThis.realFetch));
	await save("new/phases.tally");
	assert.deepEqual(await figures("[data-tile=peak]"), [run.heap.peak]);
	await page.waitForSelector(".badge:text('does not answer')", { state: "detached" });
});

await finish();
