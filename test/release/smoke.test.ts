import { test } from "bun:test";
import { binary } from "../../scripts/binary.ts";
import { expectMainJob } from "./smoke.ts";

test("the executable reads, searches, edits, runs a command and undoes it", () => expectMainJob([binary]));
