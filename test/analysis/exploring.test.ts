import { expect, test } from "bun:test";
import { lacks } from "../support/programs.ts";
import { createProject, EXPLORING, TYPICAL } from "./project.ts";

const RUN_CODE = EXPLORING.filter((command) => /^(npm ls|node -e|python3 -c)/.test(command));
const extractScripts = (others) => others.map((line) => line.replace(/ => .*/, ""));

test.skipIf(lacks("git"))("97 of 100 exploring commands need no prompt in a typical repository", async () => {
  expect(EXPLORING).toHaveLength(100);
  expect(RUN_CODE).toHaveLength(3);
  expect(extractScripts(await createProject().findMismatches("allow", EXPLORING))).toEqual(RUN_CODE);
});

test.skipIf(lacks("git"))("an ignored .env adds a prompt only to the commands that would read it", async () => {
  const others = await createProject({ ...TYPICAL, ".env": "KEY=1" }).findMismatches("allow", EXPLORING);
  expect(others.filter((line) => !RUN_CODE.includes(extractScripts([line])[0]))).toEqual([
    'grep -rn "API_URL" . --exclude-dir=node_modules --exclude-dir=.git => ask read .env',
    'grep -r "left-pad" . -l | head => ask read .env',
  ]);
});
