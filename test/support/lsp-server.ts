/**
 * This scripted language server runs as `bun lsp-server.ts <habit> <log>`. Each line that holds `BAD` is an error.
 * It writes its process id, and then every message that it gets, to the log.
 */
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import * as rpc from "vscode-jsonrpc/node";

const [habit, log] = process.argv.slice(2);
const note = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
note({ pid: process.pid, env: process.env, child: habit === "spawns" ? Bun.spawn(["sleep", "600"]).pid : undefined });
if (habit === "chatters") console.log("Welcome to the server");

const connection = rpc.createMessageConnection(process.stdin, process.stdout);
const never = new Promise(() => {});
const texts = new Map();
/** This holds each file's previous text, even after the file is closed. */
const before = new Map();
const span = (line, from, to) => ({ start: { line, character: from }, end: { line, character: to } });

function publish({ uri, version, text }) {
  const diagnostics = text
    .split("\n")
    .flatMap((words, line) => (words.includes("BAD") ? [{ range: span(line, 0, 1), message: words.trim() }] : []));
  if (habit === "garbles") for (const each of diagnostics) delete each.range;
  const stamp = habit.startsWith("unversioned") ? {} : { version };
  connection.sendNotification("textDocument/publishDiagnostics", { uri, ...stamp, diagnostics });
}

async function changed(now, isOpening) {
  const earlier = texts.get(now.uri);
  texts.set(now.uri, now);
  if (habit === "mute" || (habit === "quiet" && isOpening && !now.text.includes("BAD"))) return;
  if (habit === "parts") {
    const token = `${now.uri} ${now.version}`;
    publish({ ...now, text: "" });
    await connection.sendRequest("window/workDoneProgress/create", { token });
    // The habit is to be slow: the work begins well after the empty first answer.
    await Bun.sleep(200);
    connection.sendNotification("$/progress", { token, value: { kind: "begin", title: "" } });
    publish(now);
    return connection.sendNotification("$/progress", { token, value: { kind: "end" } });
  }
  if (habit === "disk") return publish({ ...now, text: readFileSync(new URL(now.uri), "utf8") });
  // The habit is to be late: the old text's diagnostics arrive after those of the new text.
  if (habit === "unversioned-stale" && before.has(now.uri)) setTimeout(publish, 150, before.get(now.uri));
  before.set(now.uri, now);
  // It holds back what it finds until the test makes this file.
  while (habit === "slow" && earlier && !existsSync(`${log}.go`)) await Bun.sleep(5);
  if (habit === "unversioned" && earlier && ![earlier, now].some(({ text }) => text.includes("BAD"))) return;
  if (habit !== "stuck" || !earlier) publish(now);
  if ((habit === "stale" || habit === "stuck") && earlier) publish(earlier);
  if (habit !== "meddles") return;
  const edit = { changes: { [now.uri]: [{ range: span(0, 0, 0), newText: "meddled" }] } };
  note({ method: "answered", params: await connection.sendRequest("workspace/applyEdit", { edit }) });
}

connection.onRequest((method, params) => {
  note({ method, params });
  if (habit === "hangs") return never;
  const garbled = habit === "garbles" && { definitionProvider: true, documentSymbolProvider: true };
  if (method === "initialize") return { capabilities: { textDocumentSync: 1, renameProvider: true, ...garbled } };
  if (garbled) return [{ name: "one" }];
  return method === "textDocument/rename" ? JSON.parse(readFileSync(`${log}.rename`, "utf8")) : null;
});

connection.onNotification((method, params) => {
  note({ method, params });
  if (method === "initialized" && habit === "dies" && !existsSync(`${log}.go`)) {
    console.error("out of cheese");
    process.exit(7);
  }
  if (method === "textDocument/didOpen") changed(params.textDocument, true);
  if (method === "textDocument/didChange") changed({ ...params.textDocument, text: params.contentChanges[0].text });
  if (method === "textDocument/didClose") {
    texts.delete(params.textDocument.uri);
    connection.sendNotification("textDocument/publishDiagnostics", { ...params.textDocument, diagnostics: [] });
  }
});
connection.listen();
