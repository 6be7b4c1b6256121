import { expect, test } from "bun:test";
import * as v from "valibot";
import { createMask } from "../../../../src/core/mask.ts";
import { Reader } from "../../../../src/features/connect/web/page/reader.ts";
import { WebSettings } from "../../../../src/features/connect/web/settings.ts";
import { startSite } from "../../../network/site.ts";

const { signal } = new AbortController();
const readerWith = (settings) =>
  new Reader({ settings: v.parse(WebSettings, settings), env: {}, mask: createMask([]) });

test("the time that the user takes to approve is not held against the server", async () => {
  using site = startSite(() => new Response("hello"));
  const answer = Bun.sleep(2200);
  const reading = await readerWith({ timeout: 2 }).read({ url: site.url.href }, "a", {
    signal,
    authorize: () => answer,
  });
  expect(reading.report).toContain("hello");
});

test("a kept copy serves only the session that fetched it, and the oldest copies are let go", async () => {
  using site = startSite(() => new Response("hello"));
  const reader = readerWith({});
  async function isCopy(path, session) {
    const wish = { url: `${site.url}${path}`, find: "hello" };
    return (await reader.read(wish, session, { signal, async authorize() {} })).report.includes("fetched earlier");
  }
  expect([await isCopy(0, "a"), await isCopy(0, "a"), await isCopy(0, "b")]).toEqual([false, true, false]);
  for (let path = 1; path <= 64; path++) await isCopy(path, "a");
  expect([await isCopy(64, "a"), await isCopy(0, "a")]).toEqual([true, false]);
});
