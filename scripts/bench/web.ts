// Times one web_fetch of each page through the executable. HTML files named as arguments join the generated pages.
import { basename } from "node:path";
import { formatSize } from "../../src/core/format.ts";
import { call, DONE, setUp } from "../../test/support/bmo.ts";
import { median } from "./rig/trial.ts";

const RUNS = 3;
const filled = (unit: string): string => unit.repeat(10_000_000 / unit.length);

const pages: Record<string, string> = {
  "a short page": "<h1>Title</h1><p>Some words.",
  paragraphs: filled("<p>Some <b>bold</b> words and <a href=/x>a link</a>.</p>"),
  "one table": `<table>${filled("<tr><td>a<td>b")}`,
  "nested quotes": filled("<blockquote>a"),
  "unclosed tags": filled("<div>"),
  backticks: `<pre>${filled("`")}`,
};
for (const file of process.argv.slice(2)) pages[basename(file)] = await Bun.file(file).text();

for (const [name, page] of Object.entries(pages)) {
  const headers = { "content-type": "text/html" };
  using site = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(page, { headers }) });
  const config = `[permissions]\nallowed_hosts = ["${site.url.host}"]`;
  const times: number[] = [];
  let outcome = "";
  for (let run = 0; run < RUNS; run++) {
    using user = setUp([call("web_fetch", { url: site.url.href }), DONE], { config });
    await user.run();
    const [before = 0, after = 0] = user.server.requests.map(({ receivedAt }) => receivedAt);
    times.push(after - before);
    outcome = user.results()[0]?.split("\n")[0] ?? "";
  }
  console.log(`${name}, ${formatSize(page.length)}: ${Math.round(median(times))} ms (${outcome})`);
}
