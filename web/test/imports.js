// Opens other tools' files, served and as a file: each panel draws, and no tile shows a figure that the file lacks.
import assert from "node:assert/strict";
import { check, figures, finish, open, page, report, serve, settings, standalone, text } from "./harness.js";

const attributes = (selector, name) =>
	page.locator(selector).evaluateAll((all, key) => all.map((each) => each.getAttribute(key)), name);

for (const [file, tiles] of Object.entries(settings.tiles)) {
	for (const address of [await serve(file), standalone(`${file}.html`, file)]) {
		await check(`${file} at ${address.split(":")[0]}`, async () => {
			await open(address, { panel: "overview" });
			const { heap, resident, inspection } = report(file);
			assert.deepEqual(await attributes("[data-tile]", "data-tile"), tiles);
			assert.deepEqual(
				await figures("[data-tile]"),
				tiles.map((metric) => (metric === "resident" ? resident.peak : heap[metric])),
			);
			for (const panel of await attributes("nav a[data-key]", "data-key")) {
				await open(address, { panel });
				const shown = await text("main");
				assert.doesNotMatch(shown, /cannot be shown|NaN|undefined/, panel);
				if (!tiles.includes("peak") && !inspection)
					assert.doesNotMatch(shown, /(?<!no )peak|unfreed/i, panel);
			}
		});
	}
}
await finish();
