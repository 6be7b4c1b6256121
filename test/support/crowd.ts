// These helpers put many sessions on one `bmo serve` at once, and report what went wrong in each.

import { bash, call, DONE } from "./bmo.ts";
import type { SeenRequest, Step } from "./fake-model/index.ts";
import type { Served } from "./serve.ts";

/** Each session writes a file named by its prompt, reads it back with a command, and answers. */
export function crowdScript({ userTexts: [name], results }: SeenRequest): Step {
  const steps = [call("write", { file_path: `${name}.txt`, content: `${name}\n` }), bash(`cat ${name}.txt`)];
  return steps[results.length] ?? DONE;
}

/** Runs that many sessions at once, each with a follower, and describes what went wrong. */
export async function faultsOfCrowd(server: Served, size: number, prefix = "file"): Promise<string[]> {
  async function faultsOf(name: string): Promise<string[]> {
    const id = await server.create();
    const stream = await server.follow(id);
    const { body } = await server.say(id, name, { wait: true });
    await stream.see("run.ended");
    stream.close();
    const { last_seq } = (await server.get(`/v1/sessions/${id}`)).body;
    const ids = stream.ids();
    const checks = {
      [`ended as ${body.status}: ${body.error}`]: body.status === "completed",
      [`changed ${body.files_changed}`]: String(body.files_changed) === `${name}.txt`,
      [`got events ${ids} of ${last_seq}`]: ids.length === last_seq && ids.every((seq, index) => seq === index + 1),
      "got another's events": stream.frames.every(({ id: seq, data }) => !seq || data.session_id === id),
    };
    return Object.keys(checks).flatMap((fault) => (checks[fault] ? [] : `${name} ${fault}`));
  }
  return (await Promise.all(Array.from({ length: size }, (_, index) => faultsOf(`${prefix}${index}`)))).flat();
}
