// Prints, as JSON, how many seconds the page takes on one profile. bench/benchmarks/view.py runs it.
import { performance } from "node:perf_hooks";
import { stdout } from "node:process";
import { act, assertNoFaults, finish, open, page, serve, settings } from "./harness.js";

async function seconds(action) {
	const start = performance.now();
	await action();
	return (performance.now() - start) / 1000;
}

/** Timed within the page, from a new address until the frame after the drawing. */
function change(state) {
	return page.evaluate(async (search) => {
		const { document, location, performance: clock, MutationObserver, URLSearchParams } = globalThis;
		const start = clock.now();
		await new Promise((resolve) => {
			const drawn = () => document.body.getAttribute("aria-busy") === "false" && resolve();
			new MutationObserver(drawn).observe(document.body, { attributeFilter: ["aria-busy"] });
			location.hash = new URLSearchParams(search).toString();
		});
		return (clock.now() - start) / 1000;
	}, state);
}

const file = await seconds(() => act(() => page.goto(`file://${settings.html}`)));
const first = await seconds(async () => open(await serve(settings.profile)));
const changes = [];
for (const [i, panel] of ["overview", "flame", "sites", "calls", "graph"].entries()) {
	const [from, to] = [0.1, 0.8].map((part) => `${((part + i / 50) * settings.seconds).toFixed(3)}s`);
	for (const state of [
		{ metric: "peak" },
		{ metric: "calls" },
		{ metric: "bytes", from, to },
		{ from, to },
	])
		changes.push(await change({ panel, ...state }));
}
changes.sort((a, b) => a - b);
assertNoFaults();
await finish();
stdout.write(JSON.stringify({ first, file, median: changes[changes.length >> 1], slowest: changes.at(-1) }));
