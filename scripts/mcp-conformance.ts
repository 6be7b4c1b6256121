// Runs the client scenarios of @modelcontextprotocol/conformance against dist/bmo: all, or those that are named.
// The suite starts this script again with --drive, to play the user and the model around the executable.

import { call, setUp, type User } from "../test/support/bmo.ts";
import type { SeenRequest, Step } from "../test/support/fake-model/index.ts";
import { logIn } from "../test/support/mcp-servers/login.ts";
import { removeScratch } from "../test/support/scratch.ts";
import { openTerminal } from "../test/support/terminal.ts";
import { compileIfStale } from "./binary.ts";

const SUITE = Bun.resolveSync("@modelcontextprotocol/conformance/dist/index.js", import.meta.dir);
const MOST_LOGINS = 3;
/** The REPL takes no answer that comes sooner than a person could have read the question. */
const READING_MILLISECONDS = 400;

async function suite(...args: string[]): Promise<{ passed: boolean; output: string }> {
  const child = Bun.spawn([process.execPath, SUITE, ...args], { stdout: "pipe", stderr: "pipe" });
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  return { passed: code === 0, output: Bun.stripANSI(stdout + stderr) };
}

export function conformance(scenario: string): Promise<{ passed: boolean; output: string }> {
  return suite("client", "--scenario", scenario, "--command", `"${process.execPath}" "${import.meta.path}" --drive`);
}

/** Looks for the server's tools, calls the first, and answers with what it last heard. */
function model({ results }: SeenRequest): Step {
  const [help, outcome] = results.map(({ text }) => text);
  if (help === undefined) return call("tool_help", { query: "suite" });
  const [tool] = /^mcp_suite_[\w-]+/.exec(help) ?? [];
  if (tool && outcome === undefined) return call(tool, tool.endsWith("add_numbers") ? { a: 5, b: 3 } : {});
  return { text: `${outcome ?? help}\nDone.` };
}

/** What a user would have been given by whoever runs the server. */
function configFor(scenario: string, url: string): string {
  const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
  const oauth = {
    client_id: given.client_id,
    client_secret: given.client_secret,
    private_key: given.private_key_pem,
    signing_algorithm: given.signing_algorithm,
    grant: scenario.includes("client-credentials") ? "client_credentials" : undefined,
    client_metadata_url: scenario.includes("cimd") ? "https://conformance-test.local/client-metadata.json" : undefined,
  };
  const lines = Object.entries(oauth).flatMap(([key, value]) => (value ? [`${key} = ${JSON.stringify(value)}`] : []));
  return ["[mcp.suite]", `url = "${url}"`, "[mcp.suite.oauth]", ...lines].join("\n");
}

/** Gives the first field its default, and skips the others. */
async function fillInForm(user: User): Promise<void> {
  using terminal = openTerminal(user, ["-y", "go"]);
  for (const answer of ["1", "", "", "", ""]) {
    await terminal.see("Enter alone skips.");
    await Bun.sleep(READING_MILLISECONDS);
    terminal.type(`${answer}\r`);
  }
  await terminal.see("Done.");
}

async function drive(scenario: string, url: string): Promise<void> {
  using user = setUp(model, { config: configFor(scenario, url), env: { BROWSER: "true" } });
  if (scenario.startsWith("elicitation")) return await fillInForm(user);
  for (let logins = 0; ; logins++) {
    const { text } = await user.run("-y");
    console.log(text);
    if (!text.includes("bmo mcp login") || logins === MOST_LOGINS) return;
    const { code, stderr } = await logIn(user, "suite");
    if (code !== 0) return console.log(stderr);
  }
}

async function score(named: string[]): Promise<void> {
  compileIfStale({ quickly: true });
  const all = [...(await suite("list", "--client")).output.matchAll(/^ +- (\S+)/gm)].map(([, name = ""]) => name);
  const scenarios = named.length > 0 ? named : all;
  let passes = 0;
  for (const scenario of scenarios) {
    const { passed, output } = await conformance(scenario);
    console.log(`${passed ? "pass" : "FAIL"}  ${scenario}  ${/Passed: .*/.exec(output)?.[0] ?? ""}`);
    if (passed) passes++;
    else if (named.length > 0) console.log(output);
  }
  console.log(`${passes} of ${scenarios.length} scenarios pass.`);
}

if (import.meta.main) {
  const args = process.argv.slice(2);
  if (args[0] === "--drive")
    await drive(process.env.MCP_CONFORMANCE_SCENARIO ?? "", args[1] ?? "").finally(removeScratch);
  else await score(args);
}
