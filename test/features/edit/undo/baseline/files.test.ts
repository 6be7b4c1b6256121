import { expect, spyOn, test } from "bun:test";
import { AttributeReader } from "../../../../../src/features/edit/undo/baseline/files.ts";
import { scratch } from "../../../../support/scratch.ts";

const MADE = { birthtimeMs: 1000.1, mtimeMs: 1000.2, ctimeMs: 1000.2, mode: 0o644 };

test.each([
  ["was made along with others that have none", { mtimeMs: 1000.7, ctimeMs: 1000.7 }, false],
  ["changed after it was written", { ctimeMs: 1000.3 }, true],
  ["was written long after it was made", { birthtimeMs: 990 }, true],
  ["was made at another time", { birthtimeMs: 2000, mtimeMs: 2000, ctimeMs: 2000 }, true],
  ["may have an ACL's mask for its group bits", { mode: 0o660 }, true],
])("of a committed file that %s, in a large tree without attributes", (_, stats, isAsked) => {
  const [reader, path] = [new AttributeReader(), scratch()];
  for (let count = 0; count < 2000; count++) reader.readCommitted(path, MADE);
  const read = spyOn(reader, "read");
  reader.readCommitted(path, { ...MADE, ...stats });
  expect(read).toHaveBeenCalledTimes(Number(isAsked));
});
