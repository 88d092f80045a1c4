// JavaScript in many states. Each word of the command line starts one of the functions in `scenes`.
const fs = require("fs"), net = require("net"), zlib = require("zlib");
const { Worker, isMainThread, workerData } = require("worker_threads");

const tallies = fs.openSync(process.env.TARGET_TALLIES, "r+"), sums = new Map();
const bed = new Int32Array(new SharedArrayBuffer(4));
let sink = 0;

function tally(name, amount) {
  sums.set(name, (sums.get(name) ?? 0n) + BigInt(amount));
  const record = Buffer.alloc(64);
  record.write(name);
  record.writeBigUInt64LE(sums.get(name), 56);
  fs.writeSync(tallies, record, 0, 64, 64 * [...sums.keys()].indexOf(name));
}

const about = (mean) => Math.floor(mean * (0.5 + Math.random()));

function price(count) {
  for (let item = 0; item < count; item++) sink += (item * item) % 7; // mark: sum
}

function Ledger() {}
Ledger.prototype.postEveryEntry = function (count) {
  const entries = Array.from({ length: count }, (_, id) => ({ id, amount: (id * 7919) % 1000 }));
  sink += entries.sort((a, b) => a.amount - b.amount)[0].id;
};

function spend(name, job) {
  const began = process.hrtime.bigint();
  job();
  tally(name, process.hrtime.bigint() - began);
}

function work() {
  const text = Buffer.from(Array.from({ length: 20000 }, () => about(16)));
  for (;; tally("rounds", 1)) {
    spend("price", () => price(about(200000))); // mark: price
    spend("post", () => new Ledger().postEveryEntry(about(3000))); // mark: post
    spend("squeeze", () => zlib.deflateSync(text)); // mark: squeeze
    spend("nap", () => Atomics.wait(bed, 0, 0, 1)); // mark: nap
  }
}

function busy() {
  for (;; tally("turns", 1)) {
    price(20000);
    new Ledger().postEveryEntry(300);
  }
}

// Each of these has one caller, so that any other stack is impossible.
function first(n) {
  return n & 1 ? second(n + 1) + second(n + 2) : left(n, n, n); // mark: first
}

function second(n) {
  const young = () => n; // a closure that the collector moves
  return n & 2 ? third(young) : n; // mark: second
}

function third(young) {
  return [1, 2].map(young).length + String(young()).length; // mark: third
}

function left(a, b) {
  return right(a + b) + 1; // mark: left
}

function right(n, unused) {
  return (n * 31) & 0xffff;
}

function rally() {
  for (let n = 0; ; n = (n + 1) & 0xffffff) sink = first(n); // mark: rally
}

function spin() {
  let turns = 0;
  while (turns !== -1) turns = (turns + 2) & 0xffff; // mark: spin
}

function garbage() {
  const kept = new Array(500000).fill(null);
  for (let at = 0; ; at = (at + 1) % kept.length) kept[at] = { at, next: [at] }; // mark: garbage
}

function backtrack() {
  /(a+)+$/.test("a".repeat(1000)); // so that it is compiled
  /(a+)+$/.test("a".repeat(60) + "!"); // mark: backtrack
}

function audit() {
  for (const end = Date.now() + 120; Date.now() < end; ) price(1000); // mark: audit
}

function serve() {
  net.createServer().listen(0, "127.0.0.1");
}

function stall() {
  let turns = 0;
  serve();
  setInterval(() => (++turns % 60 ? price(20000) : audit()), 4);
}

function worker() {
  new Worker(__filename, { workerData: ["spin"] }).on("online", () => tally("online", 1));
}

function parse() {
  const acorn = require("internal/deps/acorn/acorn/dist/acorn"), source = fs.readFileSync(__filename, "utf8");
  for (;;) acorn.parse(source, { ecmaVersion: "latest" });
}

function profiled() {
  for (const end = Date.now() + 2000; Date.now() < end; ) {
    price(about(200000));
    new Ledger().postEveryEntry(about(3000));
  }
}

const scenes = { work, busy, rally, spin, garbage, backtrack, serve, stall, worker, parse, profiled };
if (isMainThread) tally("ready", 1);
for (const word of workerData ?? process.argv.slice(2)) scenes[word]();
