import { expect, test } from "bun:test";
import { html, setUpWeb, typed } from "../features/connect/web/user.ts";
import { startSite } from "../network/site.ts";
import { call, DONE } from "../support/bmo.ts";

const KEY = "dummy-service-key-0123";
const QUERY = 'c++ "a&b" #1';
const search = call("web_search", { query: QUERY });
const queryOf = ({ url }) => new URL(url).searchParams.get("q");

/** This calls the tool once for each of the service's answers, and returns the results. */
async function resultsOf(step, answers, setting = {}) {
  const remaining = answers.values();
  const steps = answers.map((_, index) => call(step, { query: `try ${index}` }));
  using user = setUpWeb(
    () => remaining.next().value,
    () => [...steps, DONE],
    setting,
  );
  expect((await user.run()).code).toBe(0);
  return user.results();
}

test("the keyless default gives titles, real URLs and snippets, without advertisements", async () => {
  const row = (target, title, snippet) =>
    `<tr><td><a href="//duckduckgo.com/l/?uddg=${encodeURIComponent(target)}&amp;rut=1" class='result-link'>${title}</a>` +
    `</td></tr>${snippet ? `<tr><td class='result-snippet'>\n${snippet}</td></tr>` : ""}`;
  const rows = [
    row("https://duckduckgo.com/y.js?ad_domain=shop.example", "Buy", "Now"),
    row("https://a.example/?x=1&y=2", "A &amp; B", ""),
    row("https://b.example/", "About anomaly-modal", "<b>Vec</b>&lt;T&gt; isn&#x27;t a_list"),
  ];
  using user = setUpWeb(
    () => html(`<table>${rows.join("")}</table>`),
    () => [search, DONE],
  );
  await user.run();
  expect(user.results()[0].split("\n").slice(2, -1)).toEqual([
    "1. A & B",
    "   https://a.example/?x=1&y=2",
    "2. About anomaly-modal",
    "   https://b.example/",
    "   Vec<T> isn't a_list",
  ]);
  expect(user.site.seen.map(queryOf)).toEqual([QUERY]);
});

test.each([
  ["HTTP 202", new Response("", { status: 202 }), "bot challenge"],
  ["a puzzle", html('<div class="anomaly-modal__title">Pick the ducks</div>'), "bot challenge"],
  ["an unknown page", html("<h1>Sign in</h1>"), "The search failed"],
  ["an empty search", html("<span class='no-results'>No results found</span>"), "found no results"],
])("%s is reported for what it is", async (_, answer, words) => {
  expect(await resultsOf("web_search", [answer])).toEqual([expect.stringContaining(words)]);
});

const hit = { title: "Title", url: "https://a.example/" };

test.each([
  [
    "brave",
    { type: "search", web: { results: [{ ...hit, description: "<strong>Some</strong> words" }] } },
    { method: "GET", url: expect.stringContaining("/res/v1/web/search?q="), headers: { "x-subscription-token": KEY } },
  ],
  [
    "tavily",
    { results: [{ ...hit, content: "Some words" }] },
    {
      method: "POST",
      body: JSON.stringify({ query: QUERY, max_results: 10 }),
      headers: { authorization: `Bearer ${KEY}` },
    },
  ],
  [
    "searxng",
    { results: [{ ...hit, content: "Some words" }] },
    { url: expect.stringMatching(/search\?q=.*format=json/) },
  ],
])("%s is asked in its own way, and gets no other service's key", async (name, answer, request) => {
  const keys = { brave: "other-key-0123456789", tavily: "other-key-0123456789", [name]: name !== "searxng" && KEY };
  using user = setUpWeb(
    () => Response.json(answer),
    () => [search, DONE],
    { web: `search = "${name}"`, keys },
  );
  await user.run();
  expect(user.results()[0]).toContain("1. Title\n   https://a.example/\n   Some words\n");
  expect(JSON.stringify(user.site.seen)).not.toContain("other-key");
  expect(user.site.seen).toMatchObject([request]);
});

test("a service's failure says what to do, its key is masked, and it cannot send the search elsewhere", async () => {
  using other = startSite(() => Response.json({ results: [] }));
  const answers = [
    new Response(`Bad key ${KEY}`, { status: 401 }),
    new Response("", { status: 429 }),
    html("<h1>Are you human?</h1>"),
    Response.json({ error: "quota" }),
    Response.redirect(other.url.href, 307),
  ];
  expect(await resultsOf("web_search", answers, { web: 'search = "tavily"', keys: { tavily: KEY } })).toEqual(
    [
      /options.web.tavily.api_key.*Bad key \[masked:/s,
      /rate limit/,
      /bot challenge/,
      /search failed/,
      /not followed/,
    ].map((words) => expect.stringMatching(words)),
  );
  expect(other.seen).toEqual([]);
});

test("SearXNG's blocked engines are an error, and not an empty result", async () => {
  const answers = [[["google", "CAPTCHA"]], []].map((failed) =>
    Response.json({ results: [], unresponsive_engines: failed }),
  );
  expect(await resultsOf("web_search", answers, { web: 'search = "searxng"' })).toEqual([
    expect.stringMatching(/search failed.*google: CAPTCHA/s),
    expect.stringContaining("found no results"),
  ]);
});

test("a service without its key is not offered, the user is told, and no other stands in", async () => {
  using user = setUpWeb(
    () => html(""),
    () => [search, DONE],
    { web: 'search = "Brave"' },
  );
  const { stderr } = await user.bmo("run", "the task");
  expect(stderr).toContain("options.web.brave.api_key is not set");
  expect(user.server.requests[0].system).not.toContain("web_search");
  expect(user.site.seen).toEqual([]);
});

test("a search goes through policy, and config show does not print a key", async () => {
  const steps = [search, call("sourcegraph", { query: "a" }), DONE];
  using user = setUpWeb(
    () => html(""),
    () => steps,
    { isListed: false, keys: { sourcegraph: KEY } },
  );
  expect((await user.run("-y")).denied.map(({ tool }) => tool)).toEqual(["web_search", "sourcegraph"]);
  expect(user.site.seen).toEqual([]);
  const { stdout } = await user.bmo("config", "show");
  expect(stdout).toContain("api_key");
  expect(stdout).not.toContain(KEY);
});

const stream = (events) =>
  typed(
    Object.entries(events)
      .map(([name, data]) => `event: ${name}\ndata: ${JSON.stringify(data)}\n\n`)
      .join(""),
    "text/event-stream",
  );

test("sourcegraph shows files with their line numbers, symbols and repositories", async () => {
  const file = { repository: "git.example/a/b", path: "src/x.go", commit: "0123456789abcdef" };
  const matches = [
    { type: "content", ...file, chunkMatches: [{ content: "func X() {\n}\n", contentStart: { line: 9 } }] },
    { type: "symbol", ...file, symbols: [{ name: "X", kind: "FUNCTION" }] },
    { type: "repo", repository: "git.example/c", description: "A library" },
  ];
  const answer = () => stream({ matches, progress: { matchCount: 500, skipped: [{ title: "3 forks" }] }, done: {} });
  using user = setUpWeb(answer, () => [call("sourcegraph", { query: QUERY }), DONE], { keys: { sourcegraph: KEY } });
  await user.run();
  const [result] = user.results();
  expect(result).toStartWith("The first of 500 matches");
  expect(result).toContain("git.example/a/b@0123456789ab src/x.go\n  10: func X() {\n  11: }\n");
  expect(result).toContain("  function X\n\ngit.example/c\n  A library\n\nSkipped: 3 forks");
  expect(user.site.seen.map(queryOf)).toEqual([QUERY]);
  expect(user.site.seen[0].headers.authorization).toBe(`token ${KEY}`);
});

test("sourcegraph tells no matches from a bad query, a cut stream and a challenge", async () => {
  const answers = [
    stream({ done: {} }),
    stream({ alert: { title: "Unable to process query" }, done: {} }),
    stream({ matches: [{ repository: "r" }] }),
    html("Are you human?"),
    new Response("", { status: 401 }),
  ];
  const words = ["No matches", "Unable to process query", "ended early", "bot challenge", "sourcegraph.api_key"];
  expect(await resultsOf("sourcegraph", answers)).toEqual(words.map((each) => expect.stringContaining(each)));
});

test("an unset variable costs only its service, and a short key is hidden too", async () => {
  const setting = { web: 'search = "brave"', keys: { brave: `$\{UNSET_KEY}`, tavily: "short-key" } };
  using user = setUpWeb(
    () => html(""),
    () => [DONE],
    setting,
  );
  expect(await user.run()).toMatchObject({ code: 0 });
  expect((await user.bmo("config", "show")).stdout).not.toContain("short-key");
});
