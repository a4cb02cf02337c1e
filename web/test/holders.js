// The panel of holders and the links to it, served and as a file, for a recording and for an inspection.
import assert from "node:assert/strict";
import {
	act,
	check,
	click,
	figures,
	figuresBy,
	finish,
	heaptally,
	open,
	page,
	report,
	serve,
	settings,
	standalone,
	state,
	sum,
	text,
} from "./harness.js";

const MARKUP = "</script><img src=x onerror=alert(2)>";
const UNDELIVERED = "broker->undelivered";
const sources = ["--source-dir", settings.sources];
const end = report("broker.tally");
const served = await serve("broker.tally", ...sources);

const row = (path) => `[data-holder="${path}"]`;
const holder = (json, path) => json.holders.find((each) => each.path === path);
const choose = (menu, label) => act(() => page.selectOption(`[data-key='${menu}']`, { label }));
const chosenLine = () => text(".listing [aria-selected=true] .code");

async function assertRow(json, path) {
	const { retained, blocks } = holder(json, path);
	assert.deepEqual(await figures(row(path)), [retained, blocks]);
}

const cases = {
	async "the overview leads to the main holder"(address) {
		await open(address, { panel: "overview" });
		assert.match(await text("[data-card=main-holders] li"), /broker->undelivered.*230 × Message/s);
		await click("[data-card=main-holders] li a.name");
		await assertRow(end, UNDELIVERED);
		const { types, sites } = holder(end, UNDELIVERED);
		assert.deepEqual(
			await figures("[data-list=types]"),
			types.map(({ bytes }) => bytes),
		);
		assert.deepEqual(
			await figures("[data-list=lines]"),
			sites.map(({ bytes }) => bytes),
		);
	},

	async "the tree opens and closes"(address) {
		await open(address, { panel: "holders" });
		assert.equal(await page.locator(row("broker->queue[*]")).count(), 0);
		await page.click(`${row("broker->queue")} button`);
		await assertRow(end, "broker->queue[*]");
		await page.keyboard.press("Enter");
		assert.equal(await page.locator(row("broker->queue[*]")).count(), 0);
	},

	async "the treemap's areas follow the bytes, and a box chooses its holder"(address) {
		await open(address, { panel: "holders" });
		const box = (path) => page.locator(`.treemap [aria-label="${path}"]`);
		const area = (path) =>
			box(path)
				.boundingBox()
				.then(({ width, height }) => width * height);
		const perByte = async (path) => (await area(path)) / holder(end, path).retained;
		assert.ok(Math.abs((await perByte(UNDELIVERED)) / (await perByte("broker->queue")) - 1) < 0.02);
		await act(() => box("broker->queue").click({ position: { x: 8, y: 8 } }));
		assert.equal(await text(".chosen .name"), "broker->queue");
	},

	async "a type leads to its holders, and names stay text"(address) {
		await open(address, { panel: "holders" });
		const { bytes, blocks, retained } = end.types.find(({ name }) => name === "Message");
		assert.deepEqual(await figures("[data-table=types] tr:has(a:text-is('Message'))"), [
			bytes,
			blocks,
			retained,
		]);
		await click("[data-table=types] a:text-is('Message')");
		assert.deepEqual(await figures("[data-list=holders]"), [(230 * bytes) / 300, (70 * bytes) / 300]);
		await open(address, { panel: "holders", holder: MARKUP });
		assert.equal(await text(".chosen .name"), MARKUP);
		assert.equal(await page.locator("main img").count(), 0);
	},

	async "a holder leads to its lines and its declaration, and a line leads back"(address) {
		await open(address, { panel: "holders" });
		await click(".chosen a.where");
		assert.equal(await chosenLine(), "Broker *broker;");
		await open(address, { panel: "holders" });
		await click("[data-list=lines] a.where");
		assert.match(await chosenLine(), /body\.assign.*held by broker->undelivered and 1 other/s);
		await click(".listing [aria-selected=true] .held");
		assert.deepEqual(await figures("[data-list=holders]"), [230 * 50000, 70 * 50000]);
		await open(address, { panel: "sites" });
		await click("tr:has-text('Subscriber::Subscriber') .held");
		assert.match(await text("[data-list=holders] li"), /broker->subscribers/);
	},

	async "the menu has the moments that were read"(address) {
		await open(address, { panel: "holders", metric: "live", at: "unread" });
		assert.match(await text("[data-card=holder-tree] h2"), /at the end.*ignores the moment/s);
		const moments = await page.locator("[data-key=Read] option").allInnerTexts();
		assert.deepEqual(moments, ["at warm", "at loaded", "at the peak", "at the end"]);
		await choose("Read", "at warm");
		await assertRow(report("broker.tally", "--at", "warm"), UNDELIVERED);
		await choose("Read", "at the peak");
		assert.equal(await page.locator(".panel [data-ignores]").count(), 0);
	},

	async "findings lead to what grew and to what is lost"(address) {
		await open(address, { panel: "findings" });
		await click("[data-kind=holder_growth] .remedy a");
		const diff = JSON.parse(
			heaptally("diff", "broker.tally", "--from", "warm", "--to", "loaded", "--json"),
		);
		for (const path of [UNDELIVERED, "broker->queue"]) {
			const { old, new: newer, change } = holder(diff, path);
			assert.deepEqual(await figuresBy("[data-table=changed-holders] tr", path), [old, newer, change]);
			assert.equal((await figures(row(path)))[1], change);
		}
		await choose("Compare with", "No comparison");
		assert.equal(await page.locator("[data-card=holder-changes]").count(), 0);
		await open(address, { panel: "findings" });
		await click("[data-kind=cycle] .remedy a");
		assert.deepEqual(await figures(".chosen"), [holder(end, "[lost]").retained]);
	},
};

const file = standalone("broker.html", "broker.tally", "--with-source", ...sources);
for (const [delivery, address] of Object.entries({ served, file }))
	for (const [name, drive] of Object.entries(cases))
		await check(`${name}, ${delivery}`, () => drive(address));

await check("a filter narrows the holders to the blocks of its stacks", async () => {
	await open(served, { panel: "holders", with: "receive" });
	await assertRow(report("broker.tally", "--focus", "receive"), UNDELIVERED);
	assert.doesNotMatch(await text("[data-table=types] thead"), /Retains/);
	await open(served, { panel: "holders", with: "no such function" });
	assert.match(await text(".panel"), /Nothing was held/);
});

await check("a comparison that cannot be made says why, and leaves the rest", async () => {
	await open(served, { panel: "holders", against: "unread" });
	assert.match(await text("[data-card=holder-changes]"), /not read at that moment/);
	await open(await serve("broker.tally", "--baseline", settings.shop), { panel: "holders", baseline: 1 });
	assert.match(await text("[data-card=holder-changes]"), /recorded with --holders/);
	await assertRow(end, UNDELIVERED);
});

await check("an inspection has holders, and nothing about time or stacks", async () => {
	const inspected = report("inspected.tally");
	const words = ["inspected.tally", ...sources];
	for (const address of [await serve(...words), standalone("inspected.html", "--with-source", ...words)]) {
		await open(address, { panel: "overview" });
		const panels = await page.locator("nav > a").allInnerTexts();
		assert.deepEqual(panels, ["Overview", "Findings", "Holders", "Leaks", "Sizes", "Heap pages"]);
		for (const panel of panels.reverse()) {
			await click(`nav a:has-text('${panel}')`);
			assert.doesNotMatch(await text("main"), /peak|at the end|lifetime|cannot be shown/i, panel);
		}
		await click("[data-card=ranking] a.name");
		assert.match(await text("[data-list=holders] li"), /broker->undelivered/);
		await click("[data-list=holders] a");
		await assertRow(inspected, UNDELIVERED);
		await click(".chosen a.where");
		assert.equal(await chosenLine(), "Broker *broker;");
	}
});

await check("an inspection with a baseline opens on the holders that changed", async () => {
	const words = ["inspected.tally", "--baseline", "broker.tally"];
	const sides = ["broker.tally", "inspected.tally"].map(
		(name) => holder(report(name), UNDELIVERED).retained,
	);
	for (const address of [await serve(...words), standalone("compared.html", ...words)]) {
		await open(address);
		assert.equal(state("panel"), "holders");
		assert.deepEqual(
			(await figuresBy("[data-table=changed-holders] tr", UNDELIVERED)).slice(0, 2),
			sides,
		);
	}
});

await check("holders that were too small to be kept are accounted for", async () => {
	const { holders, heap_graph: graph } = report("garbage.tally", "--at", "start of work");
	const listed = sum(
		holders.filter(({ parent }) => parent === undefined),
		"retained",
	);
	await open(await serve("garbage.tally"), { panel: "holders", metric: "live", at: "start of work" });
	assert.deepEqual(await figures("[data-card=holder-tree] > .footnote"), [graph.bytes - listed]);
});

await check("the ledger's garbage leads to its types and lines", async () => {
	const { garbage } = report("garbage.tally", "--at", "dropped").resident.at_moment;
	await open(await serve("garbage.tally"), { metric: "live", at: "dropped" });
	assert.equal((await figures("[data-part=garbage]"))[0], garbage);
	await click("[data-part=garbage] a");
	assert.match(await text("[data-card=held]"), /\[garbage\].*bytes.*cycles\.py:5/s);
});

await finish();
