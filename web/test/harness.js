// One browser for all tests, which tests/e2e/test_view.py starts with the profiles that it has recorded.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import process from "node:process";
import { test } from "node:test";
import playwright from "playwright-core";

export const settings = JSON.parse(process.env.WEB_TEST);

// Playwright's usual way to drive Firefox needs a patched build. WebDriver BiDi works with the distribution's.
const browser = await (settings.firefox
	? playwright._bidiFirefox.launch({ executablePath: settings.firefox, channel: "moz-firefox" })
	: playwright.chromium.launch({
			executablePath: settings.chromium,
			args: ["--disable-gpu", "--disable-quic"],
		}));
export const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
page.setDefaultTimeout(20000);

const servers = [];
process.on("exit", () => servers.forEach(({ child }) => child.kill()));
const faults = [];
page.on("console", (message) => faults.push(`console: ${message.text()}`));
page.on("pageerror", (error) => faults.push(error.stack));
page.on("dialog", (dialog) => faults.push(`a name ran as a script: ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => {
	const url = request.url();
	if (!/^(data|blob):|^file:.*\.html/.test(url) && !servers.some(({ address }) => url.startsWith(address)))
		faults.push(`request for ${url}`);
});

export function assertNoFaults() {
	assert.deepEqual(faults.splice(0), []);
}

/** A test that also fails on any error in the page. */
export function check(name, body) {
	return test(name, async () => {
		await body();
		assertNoFaults();
	});
}

export async function finish() {
	await browser.close();
	for (const { child } of servers) child.kill();
}

export function heaptally(...words) {
	return execFileSync(settings.heaptally, words, { encoding: "utf8", maxBuffer: Infinity });
}

export function report(profile, ...options) {
	return JSON.parse(heaptally("report", profile, "--json", "--top", "0", ...options));
}

/** Gives the page's address. */
export async function serve(...words) {
	const child = spawn(settings.heaptally, ["view", "--no-open", ...words]);
	const address = String(await once(child.stdout, "data")).trim();
	servers.push({ child, address });
	return address;
}

function drawn() {
	return page.waitForSelector('body[aria-busy="false"]');
}

/** Does something that makes the page draw itself anew, and waits for that. */
export async function act(action) {
	await page.evaluate(() => globalThis.document.body.removeAttribute("aria-busy"));
	await action();
	await drawn();
}

export async function open(address, state = {}) {
	const url = `${address}#${new globalThis.URLSearchParams(state)}`;
	if (url === page.url()) return;
	// In Firefox, goto() waits for a load that a new fragment does not cause.
	const isLoaded = page.url().split("#")[0] === address;
	await act(() =>
		isLoaded ? page.evaluate((next) => globalThis.location.assign(next), url) : page.goto(url),
	);
}

export function click(selector) {
	return act(() => page.locator(selector).first().click());
}

export function press(key) {
	return act(() => page.keyboard.press(key));
}

export function state(name) {
	return new globalThis.URLSearchParams(page.url().split("#")[1]).get(name);
}

export function text(selector) {
	return page.locator(selector).first().innerText();
}

/** The exact figures within the elements that match, in the order of the page. */
export function figures(selector) {
	return page
		.locator(`:is(${selector}) [data-value]`)
		.evaluateAll((elements) => elements.map((element) => Number(element.dataset.value)));
}

/** Those of the first such element with this text in it. */
export function figuresBy(selector, hasText) {
	return page
		.locator(selector, { hasText })
		.first()
		.evaluate((row) =>
			[...row.querySelectorAll("[data-value]")].map(({ dataset }) => Number(dataset.value)),
		);
}

/** Walks down the flame graph's widest frames, and gives the figures in the tip of the one with this name. */
export async function descendTo(name) {
	await page.focus(".flame");
	for (let depth = 0; depth < 12; depth++) {
		await page.keyboard.press("ArrowDown");
		if ((await text(".tip-title")) === name) return figures(".tip");
	}
	assert.fail(`the flame graph has no ${name}`);
}

/** Where `time` lies on the timeline of the profile whose report is `json`. */
export async function timelinePoint(json, time) {
	const box = await page.locator(".u-over").boundingBox();
	return [
		Math.round(box.x + (box.width * time) / json.selection.to.time),
		Math.round(box.y + box.height / 2),
	];
}

export async function drag(json, from, to) {
	await page.mouse.move(...(await timelinePoint(json, from)));
	await page.mouse.down();
	await page.mouse.move(...(await timelinePoint(json, to)), { steps: 3 });
	await act(() => page.mouse.up());
}

/** Writes a profile's page as one file, and gives its address. */
export function standalone(name, ...words) {
	heaptally("view", ...words, "--html", name);
	return `file://${resolve(name)}`;
}

export function sum(rows, key) {
	return rows.reduce((total, row) => total + row[key], 0);
}

/** A metric of a report's stacks that are named by this function. */
export function owned(json, name, metric) {
	return sum(
		json.sites.filter(({ place }) => place.function === name),
		metric,
	);
}

/** A metric of those that pass through it. */
export function through(json, name, metric) {
	return sum(
		json.sites.filter(({ stack }) => stack.some((frame) => frame.function === name)),
		metric,
	);
}
