/** Times semantic search through the compiled binary. Linux only. The default model is downloaded first. */
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { splitIntoChunks } from "../../src/features/code/semantic/corpus/chunks.ts";
import type { EmbeddingStatus } from "../../src/features/code/semantic/status.ts";
import { binary, repository } from "../binary.ts";
import { median, memoryMiB } from "./rig/trial.ts";

const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [10_000, 100_000];

const base = mkdtempSync(join(tmpdir(), "bmo-bench-"));
const env = {
  ...process.env,
  HOME: base,
  XDG_CACHE_HOME: "",
  BMO_GLOBAL_CONFIG: join(base, "config"),
  BMO_GLOBAL_DATA: join(base, "data"),
};
const labelled = readFileSync(join(import.meta.dir, "semantic-queries.jsonl"), "utf8")
  .trim()
  .split("\n");
const queries: string[] = labelled.map((line) => JSON.parse(line).query);

/** Real code: the installed dependencies' own, in order of path, until there are that many chunks. */
function layOut(folder: string, chunks: number): void {
  const modules = join(repository, "node_modules");
  let total = 0;
  for (const name of [...new Bun.Glob("**/*.{js,ts,pyi}").scanSync(modules)].sort()) {
    const { size } = statSync(join(modules, name));
    if (size < 4000 || size > 200_000) continue;
    total += splitIntoChunks(name, readFileSync(join(modules, name), "utf8")).length;
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    copyFileSync(join(modules, name), join(folder, name));
    if (total >= chunks) return;
  }
}

async function connect(cwd: string) {
  const client = new Client({ name: "bench", version: "1" });
  const transport = new StdioClientTransport({ command: binary, args: ["serve-mcp"], cwd, env });
  await client.connect(transport);
  async function call(name: string, input: Record<string, string> = {}): Promise<{ text: string; ms: number }> {
    const start = performance.now();
    const { content, isError } = await client.callTool({ name, arguments: input });
    const text = (content as { text: string }[])[0]?.text ?? "";
    if (isError || text.includes("[Ranked by keywords only")) throw new Error(text);
    return { text, ms: Math.round(performance.now() - start) };
  }
  return {
    call,
    pid: transport.pid,
    search: (query = "") => call("semantic_search", { query }),
    close: () => client.close(),
  };
}

async function measure(chunks: number): Promise<Record<string, number | string | undefined>> {
  const folder = join(base, `project-${chunks}`);
  layOut(folder, chunks);
  // Files that have only just been written are read again by every search.
  await Bun.sleep(2100);
  const bmo = await connect(folder);
  const start = performance.now();
  const first = await bmo.search(queries[0]);
  for (let last = first; last.text.includes(" still building"); last = await bmo.search(queries[0]))
    await Bun.sleep(1000);
  const builtMs = Math.round(performance.now() - start);

  const later: number[] = [];
  for (const query of queries) later.push((await bmo.search(query)).ms);
  writeFileSync(join(folder, "new.js"), "function frobnicate() {\n  return 1;\n}\n");
  const afterEdit = await bmo.search("frobnicate");
  const { index, sidecar_pid }: EmbeddingStatus = JSON.parse((await bmo.call("bmo_get_embedding_status")).text);
  const memory = {
    "sidecar's peak MiB": memoryMiB(sidecar_pid, "VmHWM"),
    "bmo's peak MiB": memoryMiB(bmo.pid, "VmHWM"),
  };
  await bmo.close();
  const next = await connect(folder);
  const resumed = await next.search(queries[0]);
  await next.close();
  return {
    files: index?.files,
    chunks: index?.chunks,
    "first answer ms": first.ms,
    "first answer from": first.text.includes(" still building") ? "part" : "all",
    "all indexed ms": builtMs,
    "later answers, median ms": median(later),
    "later answers, slowest ms": Math.max(...later),
    "after an edit ms": afterEdit.ms,
    "first answer of the next bmo ms": resumed.ms,
    ...memory,
    "index MiB": Number.parseInt(Bun.spawnSync(["du", "-sm", index?.folder ?? ""]).stdout.toString(), 10),
  };
}

try {
  mkdirSync(env.BMO_GLOBAL_CONFIG);
  writeFileSync(join(env.BMO_GLOBAL_CONFIG, "bmo.toml"), '[options.mcp_server]\nexposed_tools = ["semantic_search"]\n');
  const download = Bun.spawnSync([binary, "embedding", "download"], { cwd: base, env, stderr: "inherit" });
  if (!download.success) throw new Error("The model could not be downloaded.");
  for (const chunks of SIZES) console.log(await measure(chunks));
} finally {
  rmSync(base, { recursive: true, force: true });
}
