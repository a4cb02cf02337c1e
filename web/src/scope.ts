// Which of the user's choices a figure follows. A scope gives both the parameters to ask with and the note that
// names the choices left out, so the two cannot disagree. Every card and tile takes one.
import type { Sections, Topics } from "./answers";
import { type Parameters, ask, canAsk, offline } from "./ask";

const STACK_FILTERS = ["focus", "ignore", "with", "without", "under", "outside"];

/** What can be chosen, as a note calls it, with its parameters. */
const CHOICES = {
	metric: ["metric"],
	moment: ["at"],
	window: ["from", "to"],
	process: ["process"],
	rank: ["rank"],
	thread: ["thread"],
	context: ["context"],
	filter: STACK_FILTERS,
};

export type ChoiceName = keyof typeof CHOICES;

export const FILTERS = ["process", "thread", "rank", "context", ...STACK_FILTERS];

const BY_SITE: ChoiceName[] = ["process", "rank", "thread", "context", "filter"];

/** How much of the selection a figure can follow. */
const LEVELS = {
	/** It is the chosen metric at the chosen time. */
	all: ["metric", "moment", "window", ...BY_SITE],
	/** It adds up what was allocated. A file carries such sums only for the whole run. */
	window: offline ? BY_SITE : ["window", ...BY_SITE],
	/** It is known for each stack, but only for the whole run. */
	filters: BY_SITE,
	threads: ["process", "rank", "thread"],
	/** It is measured for whole processes, as RAM is. */
	processes: ["process", "rank"],
	none: [],
} satisfies Record<string, ChoiceName[]>;

export type Level = keyof typeof LEVELS;

/** What a scope needs to know of the selection. */
export interface Chosen {
	parameters: Parameters;
	/** The choices that the user has made. */
	made: ChoiceName[];
}

export class Scope {
	private constructor(
		private readonly chosen: Chosen,
		readonly parameters: Parameters,
		/** The choices that were made, and that the figures do not follow. */
		readonly ignored: ChoiceName[],
	) {}

	static of(chosen: Chosen, level: Level): Scope {
		const followed: ChoiceName[] = LEVELS[level];
		const names = ["resource", ...followed.flatMap((choice) => CHOICES[choice])];
		return new Scope(
			chosen,
			Object.fromEntries(names.map((name) => [name, chosen.parameters[name]])),
			chosen.made.filter((choice) => !followed.includes(choice)),
		);
	}

	/** For figures that meet these choices without a parameter, as a column does that names its own metric. */
	meeting(...choices: ChoiceName[]): Scope {
		const ignored = this.ignored.filter((choice) => !choices.includes(choice));
		return new Scope(this.chosen, this.parameters, ignored);
	}

	/** For figures of a metric or a moment of their own, which may happen to be the chosen ones. */
	fixed(own: { metric?: string; at?: string }): Scope {
		const { metric, at } = this.chosen.parameters;
		const { ignored } = this.meeting(
			...(own.metric === metric ? (["metric"] as const) : []),
			...(own.at === at ? (["moment"] as const) : []),
		);
		return new Scope(this.chosen, { ...this.parameters, ...own }, ignored);
	}

	ask<T extends keyof Topics>(topic: T, more: Parameters = {}): Promise<Topics[T]> {
		return ask(topic, { ...this.parameters, ...more });
	}

	canAsk(topic: keyof Topics, more: Parameters = {}): boolean {
		return canAsk(topic, { ...this.parameters, ...more });
	}

	/** A section of `report --json`. */
	section<S extends keyof Sections>(section: S): Promise<Sections[S]> {
		return this.ask("report", { section }) as Promise<Sections[S]>;
	}

	/** The changes that make another panel show the same metric and moment. */
	get changes(): Parameters {
		const { metric, at, from, to } = this.parameters;
		return { metric, at, from, to };
	}
}
