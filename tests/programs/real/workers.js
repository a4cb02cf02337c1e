// A worker thread, a child, a loopback server, hot code, garbage and a stack overflow.
const { execFileSync } = require("child_process");
const http = require("http");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

const kept = new Map();
for (let i = 0; i < 100000; i++) kept.set(i % 5000, Buffer.alloc(100, i));
console.log(kept.size, execFileSync("echo", ["child"]).toString());

const descend = () => 1 + descend();
try {
	descend();
} catch (error) {
	console.log(error.name);
}

const server = http.createServer((request, response) => response.end(zlib.gzipSync(request.url)));
server.listen(0, "127.0.0.1", () =>
	http.get({ host: "127.0.0.1", port: server.address().port, path: "/page", agent: false }, (response) =>
		response.on("data", (body) => {
			console.log(zlib.gunzipSync(body).toString());
			server.close();
			new Worker("process.exit(4)", { eval: true }).on("exit", (code) => (process.exitCode = code));
		}),
	),
);
