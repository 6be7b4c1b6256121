import { expect, test } from "bun:test";
import { MAX_LIVE_JOBS } from "../../../../src/features/exec/bash/jobs.ts";
import { bash, DONE } from "../../../support/bmo.ts";
import { openSession } from "../../../support/project.ts";

test("a session that has all its jobs is refused another, and takes none from other sessions", async () => {
  const job = bash("sleep 60", { background: true });
  const filling = { calls: Array(MAX_LIVE_JOBS).fill(bash("sleep 60 &").calls[0]) };
  await using user = await openSession([filling, job, bash("echo fine"), DONE, job, DONE]);
  await user.control("prompt", { text: "fill" });
  expect(user.results().slice(-2)).toEqual([
    expect.stringContaining("32 jobs are running in this session"),
    "fine\n[Exit code 0.]",
  ]);
  const { project } = user;
  const { session_id: session } = await project.open({});
  await project.prompt(session, { text: "one more" });
  expect(user.results()).toEqual([expect.stringMatching(/^\[Running\. It is job_1/)]);
});
