import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { chmodSync, statSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { recordRun, workOf } from "../features/inspect/debugger/recording.ts";
import { bash, call, DONE, setUp } from "../support/bmo.ts";
import { byTask, spawn, WAIT } from "../support/family.ts";
import { lacks } from "../support/programs.ts";

const OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
const HOSTILE = `</title></pre>"'><script>document.title='taken'</script><img src=x id=planted onerror=alert(1)>&amp;`;
const HOSTILE_PATH = `"><img src=x id=planted>.txt`;

test.skipIf(process.platform === "win32")("the page is private, even in place of one that was not", async () => {
  using user = setUp([DONE], { files: { "old.html": "" } });
  await user.run();
  await user.bmo("debugger", "--html", "old.html");
  user.write({ "old.html": user.read("old.html").repeat(2) });
  chmodSync(user.path("old.html"), 0o644);
  for (const file of ["new.html", "old.html"]) {
    expect(await user.bmo("debugger", "--html", file)).toMatchObject({ code: 0 });
    expect(statSync(user.path(file)).mode & 0o777).toBe(0o600);
  }
  expect(user.read("old.html")).toBe(user.read("new.html"));
  expect(await user.bmo("debugger", "--html", "none/x.html")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot write none/x.html"),
  });
});

test("a file that the debugger did not write is left alone", async () => {
  const files = { "keep.js": "precious\n", "index.html": '<!doctype html>\n<html lang="en">' };
  using user = setUp([DONE], { files });
  await user.run();
  for (const [name, content] of Object.entries(files)) {
    const { mode } = statSync(user.path(name));
    const refusal = { code: 1, stderr: expect.stringContaining("left as it is") };
    expect(await user.bmo("debugger", "--html", name)).toMatchObject(refusal);
    expect(user.read(name)).toEqual(content);
    expect(statSync(user.path(name)).mode).toEqual(mode);
  }
});

describe.skipIf(lacks("chromium"))("in Chromium", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: Bun.which("chromium"), args: OFFLINE });
  });
  afterAll(() => browser.close());

  async function open(user) {
    expect(await user.bmo("debugger", "--html", "run.html")).toMatchObject({ code: 0 });
    const page = await browser.newPage({ offline: true });
    const address = pathToFileURL(user.path("run.html")).href;
    const oddities = [];
    page.on("request", (request) => request.url() !== address && oddities.push(request.url()));
    page.on("console", (message) => oddities.push(message.text()));
    await page.goto(address);
    return { page, oddities };
  }

  test("logged text stays text, calls open on their diffs and decisions, and nothing is loaded", async () => {
    const write = call("write", { file_path: HOSTILE_PATH, content: `${HOSTILE}\n` });
    const steps = [{ ...write, text: HOSTILE, thinking: HOSTILE }, bash("cat *.txt"), call("x", HOSTILE), DONE];
    using user = setUp(steps);
    await user.bmo("run", `${HOSTILE}\u202e`, "--auto-approve");
    const { page, oddities } = await open(user);

    expect(await page.title()).toBe(`${HOSTILE}\\u{202e} · bmo`);
    expect(await page.locator("script, img, #planted").count()).toBe(0);
    const step = page.locator(".step").first();
    expect(await step.locator(".diff").isVisible()).toBe(false);
    await step.locator("> summary").click();
    await step.locator(".call > summary").click();
    expect(await step.locator(".diff .added").innerText()).toContain(`+${HOSTILE}`);
    expect(await step.locator(".decision").first().innerText()).toContain(HOSTILE_PATH);
    expect(await page.locator("#step-2 pre").last().textContent()).toContain(HOSTILE);

    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await background()).not.toBe(light);
    expect(oddities).toEqual([]);

    await page.evaluate(`document.body.insertAdjacentHTML("beforeend", "<img src=x onerror=window.ran=1>")`);
    await page.waitForFunction(() => document.querySelector("img").complete);
    expect(await page.evaluate("window.ran")).toBeUndefined();
  });

  test("a run's sub-agents are listed, each with the way to its own run", async () => {
    using user = setUp(byTask({ "the task": [spawn(HOSTILE), WAIT] }));
    await user.run();
    const { page } = await open(user);
    const row = await page.locator(".family tr").innerText();
    expect(row).toContain(HOSTILE.slice(0, 60));
    const [, run] = /completed.*bmo debugger (run_\w+)/s.exec(row);
    expect((await user.bmo("debugger", run)).stdout).toContain("A sub-agent of");
  });

  test("a run of 2,000 steps splits its time three ways, and a chart leads to a step", async () => {
    using user = setUp();
    const work = workOf(2000);
    const question = { id: "ask_1", callId: "call_0", parts: [{ action: "run npm test" }] };
    work.splice(5, 0, ["question.asked", question], ["question.answered", { id: "ask_1", choice: "once" }, 30_000]);
    work.splice(3, 0, ["model.retried", { attempt: 1, delayMs: 5000, reason: "Busy" }], [...work[2], 5000]);
    recordRun(user, work);
    const { page } = await open(user);

    expect(await page.locator(".time li b").allInnerTexts()).toEqual(["1 h 6 min", "33 min 20 s", "35.0 s"]);
    expect(await page.locator(".step").count()).toBe(2000);
    await page.locator('.charts a[href="#step-1200"] .cached').click();
    await page.locator("#step-1200").waitFor();
    expect(await page.locator("#step-1200 .call > summary").textContent()).toContain("part-1199");
  });
});
