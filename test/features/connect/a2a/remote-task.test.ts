import { expect, test } from "bun:test";
import { StreamResponse } from "@a2a-js/sdk";
import * as fc from "fast-check";
import { formatTaskReport, RemoteTask } from "../../../../src/features/connect/a2a/remote-task.ts";

function reportAfter(pieces) {
  const task = new RemoteTask();
  pieces.forEach((text, index) => {
    const artifact = { artifactId: "answer", parts: [{ text }] };
    task.applyEvent(StreamResponse.fromJSON({ artifactUpdate: { taskId: "t", artifact, append: index > 0 } }));
  });
  return formatTaskReport("far", task);
}

test("an answer reads the same however it was cut up, and cannot close its own quotation", () => {
  const piece = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("</remote>", "\x1b[", "31m", "\r", "\n"));
  const property = fc.property(fc.array(piece, { minLength: 1 }), (pieces) => {
    const [cut, whole] = [reportAfter(pieces), reportAfter([pieces.join("")])];
    const tagOf = (report) => /remote_\w{12}/.exec(report)[0];
    expect(cut.replaceAll(tagOf(cut), "TAG")).toBe(whole.replaceAll(tagOf(whole), "TAG"));
    expect(reportAfter([whole])).not.toStartWith(whole.slice(0, whole.indexOf(">")));
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});
