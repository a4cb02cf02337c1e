// Makes each choice in every panel of the side bar. Figures that stay the same must say that they ignore it.
import assert from "node:assert/strict";
import { check, finish, open, page, report, serve, settings } from "./harness.js";

// Each leaves out some of what every panel shows. The page names it by the first word.
const choices = (profile) => [
	["metric", { metric: "temporary" }],
	["moment", { metric: "live", at: "<b>opened</b>" }],
	["window", { metric: "calls", from: "start", to: "<b>opened</b>" }],
	["process", { process: String(report(profile).processes[1].pid) }],
	["thread", { thread: "<i>clerk</i>" }],
	["context", { context: "sales" }],
	["filter", { with: "sort_shelf" }],
];

// These lie wholly inside the one context, so they follow it and still stay the same.
const INSIDE_CONTEXT = ["contexts", "neighbours", "held"];

/** For each card and tile that has figures: those, and the choices that it says it ignores. */
function readCards() {
	return page
		.locator(".panel [data-card], [data-tile]")
		.evaluateAll((cards) =>
			cards.map((card) => ({
				id: card.dataset.card ?? `tile ${card.dataset.tile}`,
				figures: [...card.querySelectorAll("[data-value]")]
					.map(({ dataset }) => dataset.value)
					.join(),
				ignores:
					card.querySelector(":scope > header [data-ignores], :scope > [data-ignores]")?.dataset
						.ignores ?? "",
			})),
		);
}

function checkPanel(profile, address, panel) {
	return check(`${panel} follows each choice or says that it does not`, async () => {
		await open(address, { panel });
		const before = await readCards();
		assert.deepEqual(
			before.filter(({ ignores }) => ignores),
			[],
		);
		for (const [choice, state] of choices(profile)) {
			await open(address, { panel, ...state });
			assert.equal(await page.locator(".failure").count(), 0, choice);
			for (const { id, figures, ignores } of await readCards()) {
				const old = before.find((card) => card.id === id)?.figures;
				const namesOwnMetric = choice === "metric" && id.startsWith("tile") && panel === "overview";
				if (!old || !/[1-9]/.test(old) || namesOwnMetric) continue;
				if (choice === "context" && INSIDE_CONTEXT.includes(id)) continue;
				assert.equal(figures === old, ignores.includes(choice), `${id}, with the ${choice}`);
			}
		}
	});
}

const address = await serve(settings.shop);
await open(address);
const panels = await page.locator("nav > a").evaluateAll((links) => links.map(({ dataset }) => dataset.key));
for (const panel of panels) await checkPanel(settings.shop, address, panel);
const held = await serve("held.tally");
for (const panel of ["overview", "holders"]) await checkPanel("held.tally", held, panel);

await finish();
