import { expect, test } from "bun:test";
import { convertHtml } from "../../../../src/features/connect/web/converter.ts";
import { convertInWorker } from "../../../../src/features/connect/web/reader.ts";

const url = "https://docs.example/guide/start.html";

test.each([
  ["<a href=../api/?a=1&amp;b=2>API</a>", "[API](https://docs.example/api/?a=1&b=2)"],
  ["<a href=/>Home</a>", "[Home](https://docs.example/)"],
  ['<base href="/v2/"><a href="x">x</a>', "[x](https://docs.example/v2/x)"],
  ['<a href="#top">Top</a> <a href="JavaScript:go()">Go</a>', "Top Go"],
  ['<img alt="Chart" src="data:image/png;base64,AAAA">', "![Chart]()"],
  ['<pre><code class="language-py">if a &lt; b:\n    <b>go</b>()</code></pre>', "```py\nif a < b:\n    go()\n```"],
  ["<table><tr><th>a<th>b<tr><td>1|2<td>3</table>", "| a | b |\n| --- | --- |\n| 1\\|2 | 3 |"],
  ["<title>A &amp; B</title><svg><title>Icon</title></svg><p>Text", "Title: A & B\n\nText"],
  ["<body><nav>Menu</nav><main><h1>Topic</h1></main></body>", "# Topic\n\n---\n\nMenu"],
  ["<details><summary>More</summary><code>V&lt;T&gt;</code></details>End", "More\n\n`V<T>`\n\nEnd"],
  ["<dl><dt>a<dd>one<dt>b<dd>two</dl>", "a\n\none\n\nb\n\ntwo"],
  ["<pre><code>a</code><code>b</code><button>Copy</button></pre>", "```\na\nb\n```"],
  ["<pre><code><div>a</div><div>  b</div></code></pre>", "```\na\n  b\n```"],
  ["<pre><div>a<br></div><div>b\n</div><div>c</div></pre>", "```\na\nb\nc\n```"],
  ['<p>Run</p><a href="/play"></a>', "Run"],
  ["<script>write('<p>no')</script><style>p{}</style><p>yes", "yes"],
])("%s becomes %j", (html, markdown) => expect(convertHtml({ html, url })).toBe(markdown));

test.each(["<blockquote>a", "<ul><li>a", "<div>a"])("%s nested 5,000 deep does not multiply", (open) => {
  expect(convertHtml({ html: open.repeat(5000), url }).length).toBeLessThan(5000 * 60);
});

test("many links under a long URL do not multiply", () => {
  const html = `<base href="/${"a".repeat(100_000)}/">${"<a href=b>c</a> ".repeat(1000)}`;
  expect(convertHtml({ html, url })).toBe("[c](b) ".repeat(1000).trim());
});

test("a conversion ends at its deadline, or when it is cancelled", async () => {
  const job = { html: "<table>".concat("<tr><td>a<td>b".repeat(500_000)), url };
  await expect(convertInWorker(job, 0.01, new AbortController().signal)).rejects.toThrow("within 0.01 s. Set raw");
  await expect(convertInWorker(job, 60, AbortSignal.abort(new Error("cancelled")))).rejects.toThrow("cancelled");
});
