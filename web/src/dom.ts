// Builds elements. Strings always become text, never markup.

export type Child = Node | string | number | false | null | undefined | Child[];
type Handlers = { [E in keyof HTMLElementEventMap as `on${E}`]?: (event: HTMLElementEventMap[E]) => void };
type Value = string | number | boolean | undefined;
/** `style` holds CSS properties, which a content security policy allows where it forbids the attribute. */
export type Attributes = Handlers & { style?: Record<string, string> } & Record<string, unknown>;

function flatten(children: Child[]): (Node | string)[] {
	return children.flatMap((child) => {
		if (Array.isArray(child)) return flatten(child);
		if (child === false || child === null || child === undefined) return [];
		return typeof child === "number" ? String(child) : child;
	});
}

export function fill<E extends Element>(element: E, ...children: Child[]): E {
	const fragment = document.createDocumentFragment();
	for (const child of flatten(children)) fragment.append(child);
	element.replaceChildren(fragment);
	return element;
}

function dress<E extends HTMLElement | SVGElement>(element: E, attributes: Attributes): E {
	const { style = {}, ...rest } = attributes;
	for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
	for (const [name, value] of Object.entries(rest) as [string, Value | EventListener][]) {
		if (typeof value === "function") element.addEventListener(name.slice(2), value);
		else if (value !== undefined && (value !== false || name.startsWith("aria-")))
			element.setAttribute(name, String(value));
	}
	return element;
}

/** `tag` may have classes: "div.card.wide". */
export function h(tag: string, attributes: Attributes = {}, ...children: Child[]): HTMLElement {
	const [name = "div", ...classes] = tag.split(".");
	const element = dress(document.createElement(name), attributes);
	element.classList.add(...classes.filter(Boolean));
	return fill(element, ...children);
}

export function svg(tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement {
	return fill(dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);
}

export function percent(share: number): string {
	return `${(100 * Math.min(Math.max(share || 0, 0), 1)).toFixed(2)}%`;
}

/** Calls `draw` with the element's width once it is in the page, and whenever that changes. */
export function onWidth(element: HTMLElement, draw: (width: number) => void): void {
	let drawn = 0;
	const observer = new ResizeObserver(() => {
		if (element.clientWidth === drawn) return;
		if (element.isConnected) draw((drawn = element.clientWidth));
		else observer.disconnect();
	});
	observer.observe(element);
}

/** Clears the canvas to a size in CSS pixels, and gives a pen that draws in those. */
export function prepare(canvas: HTMLCanvasElement, width: number, height: number): CanvasRenderingContext2D {
	canvas.width = width * devicePixelRatio;
	canvas.height = height * devicePixelRatio;
	canvas.style.height = `${height}px`;
	const pen = canvas.getContext("2d");
	if (!pen) throw new Error("This browser cannot draw on a canvas.");
	pen.scale(devicePixelRatio, devicePixelRatio);
	return pen;
}
