// Light and dark, and the colours that canvases draw with. style.css defines them.

const SERIES_COUNT = 7;
const system = matchMedia("(prefers-color-scheme: dark)");

function stored(): string | null {
	try {
		return localStorage.getItem("heaptally-theme");
	} catch {
		return null; // A sandboxed page has no storage.
	}
}

let chosen = stored();

export function isDark(): boolean {
	return chosen ? chosen === "dark" : system.matches;
}

/** Asking the browser makes it work out the styles of the whole page. */
const values = new Map<string, string>();

function apply(): void {
	values.clear();
	document.documentElement.dataset.theme = isDark() ? "dark" : "light";
	dispatchEvent(new Event("themechange"));
}

export function startTheme(): void {
	system.addEventListener("change", apply);
	apply();
}

export function toggleTheme(): void {
	chosen = isDark() ? "light" : "dark";
	try {
		localStorage.setItem("heaptally-theme", chosen);
	} catch {
		// It lasts until the page is closed, then.
	}
	apply();
}

/** The value of a CSS variable: "#rrggbb" for a colour. */
export function themed(name: string): string {
	const value =
		values.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
	values.set(name, value);
	return value;
}

/** The variable for the `index`th of several things. All beyond the palette are grey. */
export function series(index: number): string {
	return index >= 0 && index < SERIES_COUNT ? `series-${index}` : "rest";
}

/** Colours of the form #rgb or #rrggbb, with `weight` of the first. */
export function mix(first: string, second: string, weight: number): string {
	const channel = (colour: string, i: number): number =>
		colour.length < 7
			? 17 * parseInt(colour.charAt(1 + i), 16)
			: parseInt(colour.slice(1 + 2 * i, 3 + 2 * i), 16);
	const channels = [0, 1, 2].map((i) => channel(first, i) * weight + channel(second, i) * (1 - weight));
	return `rgb(${channels.map(Math.round).join()})`;
}
