// Usage: node bundle.js FOLDER
// Bundles src into FOLDER/app.js and FOLDER/app.css, with the packages in FOLDER/node_modules.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { argv } from "node:process";
import { URL, fileURLToPath } from "node:url";

const folder = resolve(argv[2]);
const modules = join(folder, "node_modules");
const esbuild = createRequire(join(folder, "package.json"))("esbuild");

const notices = ["uplot", "@dagrejs/dagre", "@dagrejs/graphlib"].map(
	(name) => `${name}\n${readFileSync(join(modules, name, "LICENSE"), "utf8")}`,
);

// esbuild escapes "</script" and "</style", so the results may stand inside a page.
esbuild.buildSync({
	entryPoints: { app: fileURLToPath(new URL("src/main.ts", import.meta.url)) },
	outdir: folder,
	nodePaths: [modules],
	bundle: true,
	minify: true,
	target: ["es2022", "chrome111", "firefox113", "safari16.4"],
	footer: { js: `/* This script includes:\n\n${notices.join("\n")}*/` },
	logLevel: "warning",
});
